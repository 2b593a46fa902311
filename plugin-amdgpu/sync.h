/* SPDX-License-Identifier: Apache-2.0 */
/* Completing a stream's work: marks, polling and waiting, as plugin.h defines them. */
#ifndef AMDGPU_SYNC_H
#define AMDGPU_SYNC_H

#include "stream.h"

int stream_mark(struct offramp_stream *stream);
int stream_wait_mark(struct offramp_stream *stream);
int stream_poll(struct offramp_stream *stream);
int stream_wait(struct offramp_stream *stream);

#endif
