/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Interop objects. The program gets a queue of its own, outside the pool, so that its packets
 * neither meet the plugin's gates nor hold up other streams.
 */
#ifndef AMDGPU_INTEROP_H
#define AMDGPU_INTEROP_H

#include "stream.h"

int interop_describe(struct offramp_device *device, struct offramp_stream *stream,
		     struct offramp_interop *interop);
/* Add a step that covers the program's new packets, if any. -EAGAIN if steps must retire first. */
int interop_issue(struct offramp_stream *stream);

#endif
