/* SPDX-License-Identifier: Apache-2.0 */
#include "stream.h"

#include <stdio.h>
#include <string.h>

#include "memory.h"

static void stream_free(struct offramp_stream *stream)
{
	host_free(stream->out.pieces, stream->out.capacity * sizeof(struct piece));
	host_free(stream, sizeof(*stream));
}

static int stream_equip(struct offramp_stream *stream, struct offramp_device *device)
{
	void *pinned;
	int err = status_check(memory_alloc_pinned(device, device->kernarg_pool,
						   KERNARG_BYTES + STAGING_OWN, &pinned),
			       "allocate a stream's pinned memory");

	if (err)
		return err;
	stream->device = device;
	stream->kernargs = pinned;
	staging_init(&stream->staging, device, stream->kernargs + KERNARG_BYTES);
	err = status_check(chain_init(&stream->chain), "create a signal");
	return err ? err : queue_pool_join(device, &stream->home);
}

int stream_create(struct offramp_device *device, struct offramp_stream **stream)
{
	struct offramp_stream *made;
	int err = runtime_check();

	if (err)
		return err;
	made = host_alloc(sizeof(*made));
	if (!made)
		return -ENOMEM;
	err = stream_equip(made, device);
	if (err) {
		chain_destroy(&made->chain);
		memory_release(made->kernargs);
		stream_free(made);
		return err;
	}
	flight_register(&made->flight, device);
	*stream = made;
	return 0;
}

void stream_destroy(struct offramp_stream *stream)
{
	if (!runtime_lost) {
		flight_unregister(&stream->flight);
		queue_pool_leave(stream->device);
		if (stream->interop_ring)
			hsa_queue_destroy(stream->interop_ring);
		staging_destroy(&stream->staging);
		chain_destroy(&stream->chain);
		memory_release(stream->reduction);
		memory_release(stream->kernargs);
	}
	stream_free(stream);
}

int stream_fail(struct offramp_stream *stream, hsa_status_t status, const char *action)
{
	if (!stream->error) {
		stream->error = -EIO;
		snprintf(stream->reason, sizeof(stream->reason), "cannot %s: %s", action,
			 status_text(status));
	}
	return stream_check(stream);
}

int stream_check(const struct offramp_stream *stream)
{
	return stream->error ? core->fail(stream->error, "%s", stream->reason) : runtime_check();
}

int stream_prepare(struct offramp_stream *stream, enum offramp_track track, size_t bytes,
		   struct link *link)
{
	hsa_status_t status;

	if (stream->error)
		return stream_check(stream);
	if (!chain_has_room(&stream->chain))
		return -EAGAIN;
	status = chain_prepare(&stream->chain, track, bytes, link);
	return status == HSA_STATUS_SUCCESS ? 0 : stream_fail(stream, status, "create a signal");
}

/*
 * A kernel that is queued behind a failed copy cannot be withdrawn. Left there it blocks its queue
 * for ever, and released it runs on data that never arrived.
 */
static void step_fail(struct offramp_stream *stream, const struct step *step)
{
	static const char *const directions[] = {
		[OFFRAMP_TRACK_QUEUE] = "on the GPU",
		[OFFRAMP_TRACK_COPY_IN] = "from host to device",
		[OFFRAMP_TRACK_COPY_OUT] = "from device to host",
		[OFFRAMP_TRACK_COPY_PEER] = "from device to device",
	};
	struct chain *chain = &stream->chain;

	if (!stream->error) {
		stream->error = -EIO;
		snprintf(stream->reason, sizeof(stream->reason), "a copy of %zu bytes %s failed",
			 step->bytes, directions[step->track]);
	}
	for (uint64_t number = chain->retired; number < chain->issued; number++)
		if (chain_step(chain, number)->is_kernel)
			core->fatal(stream->device->number, NULL, "%s, so kernel %s cannot run",
				    stream->reason, flight_kernel(&stream->flight));
	chain_release_failed(chain);
}

static void span_place(struct offramp_span *span, const struct offramp_device *device,
		       uint64_t start_ticks, uint64_t end_ticks)
{
	span->start_ns = clock_translate(device->clock_origin, start_ticks);
	span->end_ns = clock_translate(device->clock_origin, end_ticks);
}

static void step_trace(struct offramp_stream *stream, const struct step *step, hsa_signal_t signal)
{
	struct offramp_span span = {
		.device = stream->device->number,
		.track = step->track,
		.bytes = step->bytes,
	};
	hsa_amd_profiling_dispatch_time_t kernel;
	hsa_amd_profiling_async_copy_time_t copy;

	if (step->track != OFFRAMP_TRACK_QUEUE) {
		if (hsa_amd_profiling_get_async_copy_time(signal, &copy) != HSA_STATUS_SUCCESS)
			return;
		span_place(&span, stream->device, copy.start, copy.end);
	} else {
		if (!step->is_kernel ||
		    hsa_amd_profiling_get_dispatch_time(stream->device->agent, signal, &kernel) !=
			    HSA_STATUS_SUCCESS)
			return;
		span.index = stream->queue->index;
		span.name = flight_kernel(&stream->flight);
		span_place(&span, stream->device, kernel.start, kernel.end);
	}
	core->span(&span);
}

static void step_land(struct offramp_stream *stream, const struct step *step)
{
	struct outbound *out = &stream->out;

	out->staged_bytes -= step->chunk.size;
	if (stream->error)
		return;
	if (step->chunk.size)
		memcpy(step->chunk.host, step->chunk.staged, step->chunk.size);
	for (size_t i = step->land_first; i < step->land_first + step->land_count; i++)
		memcpy(out->pieces[i].host, out->pieces[i].staged, out->pieces[i].size);
}

static void step_finish(struct offramp_stream *stream, const struct step *step)
{
	if (step->track == OFFRAMP_TRACK_COPY_OUT) {
		step_land(stream, step);
	} else if (step->is_kernel) {
		flight_end(&stream->flight);
		queue_return(stream->queue);
		stream->queue = NULL;
	}
}

bool stream_retire(struct offramp_stream *stream)
{
	struct chain *chain = &stream->chain;
	uint64_t before = chain->retired;

	for (; !chain_idle(chain); chain->retired++) {
		const struct step *step = chain_step(chain, chain->retired);
		hsa_signal_t signal = chain_signal(chain, chain->retired);
		hsa_signal_value_t value = hsa_signal_load_scacquire(signal);

		if (value > 0)
			break;
		if (value < 0)
			step_fail(stream, step);
		else if (stream->device->tracing)
			step_trace(stream, step, signal);
		step_finish(stream, step);
	}
	return chain->retired != before;
}

void stream_stall(struct offramp_stream *stream)
{
	struct chain *chain = &stream->chain;

	if (chain_idle(chain))
		return;
	chain_await(chain, chain->retired + (chain->issued - chain->retired - 1) / 2);
	stream_retire(stream);
}

void stream_drain(struct offramp_stream *stream)
{
	struct chain *chain = &stream->chain;

	/* With several chunks on their way, empty the first while the others arrive. */
	while (stream->out.staged_bytes > STAGING_BLOCK)
		stream_stall(stream);
	while (!chain_idle(chain)) {
		chain_await(chain, chain->issued - 1);
		stream_retire(stream);
	}
}
