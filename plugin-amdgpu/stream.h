/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A stream: its resources, and the retiring of its finished steps.
 *
 * Work takes effect in this order, and each kind is issued before the next may be:
 *
 *	the chain's steps, then the small copies in that are being collected, then the copies out
 *
 * Copies in and kernels wait for nothing but the stream's own earlier transfers. Copies out wait
 * for the kernel, so they are only listed, and issued as far as staging allows whenever the stream
 * is polled or waited for. That is what lets a nowait region of any size return early.
 *
 * After a failure nothing more is issued and nothing more reaches host memory from staging, until
 * the stream has drained and the failure has been returned.
 */
#ifndef AMDGPU_STREAM_H
#define AMDGPU_STREAM_H

#include "fault.h"
#include "queue.h"
#include "staging.h"

#define KERNARG_BYTES (32 * KIB)

/* Small copies in. Each piece's `host` points into `data`. */
struct inbound {
	unsigned int count;
	size_t cost;
	struct piece pieces[BATCH_PIECES];
	char data[BATCH_BYTES];
};

/* Copies out. Those before `planned` are in the chain, or in the batch being issued. */
struct outbound {
	struct piece *pieces;
	size_t count, capacity;
	size_t planned;
	size_t batch_first; /* where the batch being issued starts */
	size_t staged_bytes; /* in flight as chunks */
};

struct offramp_stream {
	struct offramp_device *device;
	int error;
	/* At most one kernel is in flight, so one of each of these is enough. */
	char *kernargs;
	void *reduction;
	size_t reduction_bytes;
	struct queue *queue;
	unsigned int home;
	struct flight flight;

	hsa_queue_t *interop_ring;
	uint64_t interop_drained; /* its write index after the last drain */

	struct staging staging;
	struct outbound out;
	struct chain chain;
	enum offramp_track batch_track;
	struct batch batch;
	struct inbound in;
	char reason[256]; /* for `error` */
};

int stream_create(struct offramp_device *device, struct offramp_stream **stream);
void stream_destroy(struct offramp_stream *stream);

/* Keep a failure until the stream has drained. Returns it. */
int stream_fail(struct offramp_stream *stream, hsa_status_t status, const char *action);
/* 0 if more work may be queued. Otherwise reports why not. */
int stream_check(const struct offramp_stream *stream);

/* chain_prepare(). -EAGAIN if there is no room. */
int stream_prepare(struct offramp_stream *stream, enum offramp_track track, size_t bytes,
		   struct link *link);
/* Retire the steps that have finished. Returns whether there were any. */
bool stream_retire(struct offramp_stream *stream);
/* Wait for the older half of the steps in flight, so that the GPU stays busy with the rest. */
void stream_stall(struct offramp_stream *stream);
/* Wait for every step in flight. */
void stream_drain(struct offramp_stream *stream);

#endif
