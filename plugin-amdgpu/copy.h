/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Copies. A small one joins a batch. A larger one goes through staging in chunks, each sent while
 * the next is filled, or directly if its host memory is pinned.
 */
#ifndef AMDGPU_COPY_H
#define AMDGPU_COPY_H

#include "stream.h"

int copy_in(struct offramp_stream *stream, void *to, const void *from, size_t size);
int copy_out(struct offramp_stream *stream, void *to, const void *from, size_t size);
int copy_peer(struct offramp_stream *stream, void *to, struct offramp_device *source,
	      const void *from, size_t size);

/* Issue the copies that the stream holds back, without waiting. -EAGAIN if some remain. */
int copies_issue(struct offramp_stream *stream);
/* Issue them all. */
int copies_flush(struct offramp_stream *stream);
/* Forget them all. The chain is idle. */
void copies_reset(struct offramp_stream *stream);
/* Prepare a step that follows everything queued so far. */
int copies_follow(struct offramp_stream *stream, enum offramp_track track, size_t bytes,
		  struct link *link);

#endif
