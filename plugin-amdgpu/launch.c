/* SPDX-License-Identifier: Apache-2.0 */
#include "launch.h"

#include <string.h>

#include "copy.h"
#include "geometry.h"
#include "memory.h"

/* What follows the explicit arguments in code objects v5 and v6. A kernel may take only a part. */
struct hidden_args {
	uint32_t teams[3];
	uint16_t threads[3];
	uint8_t remainders_and_offsets[46];
	uint16_t dimensions;
	uint8_t services[54]; /* hostcall, heap and device queues, which OpenMP does not use */
	uint32_t dynamic_group_bytes;
	uint8_t rest[132];
};

_Static_assert(offsetof(struct hidden_args, dimensions) == 64 &&
		       offsetof(struct hidden_args, dynamic_group_bytes) == 120 &&
		       sizeof(struct hidden_args) == 256,
	       "the layout that the compiler expects");

/* What the device runtime of LLVM 19 to 22 needs for a reduction across teams. */
struct launch_environment {
	uint32_t teams_done, rounds_done;
	void *records;
};

/* The records follow the environment in the same allocation, at this offset. */
#define RECORDS_OFFSET 256
#define ARGS_MAX ((KERNARG_BYTES - sizeof(struct hidden_args)) / sizeof(void *))
#define WAVE_STACK_BYTES_MAX 8387584 /* ROCr's limit on scratch memory for one wavefront */

static bool kernel_reduces(const struct offramp_kernel *kernel)
{
	return kernel->config.reduction_record_bytes > 0;
}

static int launch_check(const struct offramp_kernel *kernel, const struct offramp_launch *launch)
{
	if (kernel->args_irregular)
		return core->fail(-EINVAL, "kernel %s has an argument that is not one word",
				  kernel->name);
	if (launch->arg_count != kernel->arg_count)
		return core->fail(-EINVAL, "kernel %s takes %u arguments, but was given %u",
				  kernel->name, kernel->arg_count, launch->arg_count);
	if (kernel->arg_count > ARGS_MAX || kernel->kernarg_bytes > KERNARG_BYTES)
		return core->fail(-E2BIG, "kernel %s has %u arguments, and the limit is %zu",
				  kernel->name, kernel->arg_count, ARGS_MAX);
	/* ROCr would answer with a queue error, which ends the process. */
	if (kernel->dynamic_stack &&
	    settings.stack_bytes > WAVE_STACK_BYTES_MAX / kernel->wave_size)
		return core->fail(
			-EINVAL,
			"LIBOMPTARGET_STACK_SIZE is %u, but kernel %s can have at most %u bytes for each thread",
			settings.stack_bytes, kernel->name,
			WAVE_STACK_BYTES_MAX / kernel->wave_size);
	/* The compilers that moved this argument to the end also changed what it points to. */
	if (kernel_reduces(kernel) &&
	    (launch->environment_arg != 0 || launch->convention != OFFRAMP_CALL_WORDS))
		return core->fail(
			-ENOTSUP,
			"kernel %s has a reduction across teams, which needs clang 19 to 22 on an AMD GPU",
			kernel->name);
	return 0;
}

static int reduction_reserve(struct offramp_stream *stream, size_t size)
{
	int err;

	if (size <= stream->reduction_bytes)
		return 0;
	memory_release(stream->reduction);
	stream->reduction = NULL;
	err = memory_alloc(stream->device, OFFRAMP_MEMORY_DEVICE, size, RECORDS_OFFSET,
			   &stream->reduction);
	stream->reduction_bytes = err ? 0 : size;
	return err;
}

static int reduction_prepare(struct offramp_stream *stream, const struct offramp_kernel *kernel,
			     struct offramp_launch *launch)
{
	size_t records = (size_t)kernel->config.reduction_record_bytes *
			 (uint32_t)kernel->config.reduction_records;
	struct launch_environment environment = { 0 };
	int err = reduction_reserve(stream, RECORDS_OFFSET + records);

	if (err)
		return err;
	environment.records = (char *)stream->reduction + RECORDS_OFFSET;
	launch->args[launch->environment_arg] = stream->reduction;
	return copy_in(stream, stream->reduction, &environment, sizeof(environment));
}

static void kernargs_write(char *kernargs, const struct offramp_launch *launch,
			   const struct geometry *geometry)
{
	size_t explicit_bytes = launch->arg_count * sizeof(void *);
	struct hidden_args *hidden = (struct hidden_args *)(kernargs + explicit_bytes);

	if (explicit_bytes)
		memcpy(kernargs, launch->args, explicit_bytes);
	*hidden = (struct hidden_args){
		.teams = { geometry->teams[0], geometry->teams[1], geometry->teams[2] },
		.threads = { geometry->threads[0], geometry->threads[1], geometry->threads[2] },
		.dimensions = geometry->dimensions,
		.dynamic_group_bytes = geometry->dynamic_group_bytes,
	};
}

static void kernel_dispatch(struct offramp_stream *stream, const struct offramp_kernel *kernel,
			    const struct geometry *geometry, const struct link *link)
{
	const hsa_kernel_dispatch_packet_t packet = {
		.setup = geometry->dimensions << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS,
		.workgroup_size_x = geometry->threads[0],
		.workgroup_size_y = geometry->threads[1],
		.workgroup_size_z = geometry->threads[2],
		.grid_size_x = geometry->teams[0] * geometry->threads[0],
		.grid_size_y = geometry->teams[1] * geometry->threads[1],
		.grid_size_z = geometry->teams[2] * geometry->threads[2],
		.private_segment_size = max64(kernel->private_bytes,
					      kernel->dynamic_stack ? settings.stack_bytes : 0),
		.group_segment_size = kernel->group_bytes + geometry->dynamic_group_bytes,
		.kernel_object = kernel->object,
		.kernarg_address = stream->kernargs,
		.completion_signal = link->done,
	};

	link->step->is_kernel = true;
	stream->queue = queue_take(stream->device, &stream->home, link->gate.handle);
	flight_begin(&stream->flight, kernel->name, stream->queue->ring, link->gate, link->done);
	queue_dispatch(stream->queue, link->gate, &packet);
	stream->chain.issued++;
}

int kernel_launch(struct offramp_stream *stream, struct offramp_kernel *kernel,
		  struct offramp_launch *launch)
{
	struct geometry geometry;
	struct link link;
	int err = stream_check(stream);

	if (err || (err = launch_check(kernel, launch)) ||
	    (err = geometry_choose(stream->device, kernel, launch, &geometry)))
		return err;
	/* An earlier kernel would still be using the arguments and the reduction's memory. */
	if (stream->queue)
		stream_drain(stream);
	if (kernel_reduces(kernel) && (err = reduction_prepare(stream, kernel, launch)))
		return err;
	err = copies_follow(stream, OFFRAMP_TRACK_QUEUE, 0, &link);
	if (err)
		return err;
	kernargs_write(stream->kernargs, launch, &geometry);
	kernel_dispatch(stream, kernel, &geometry, &link);
	memcpy(launch->teams, geometry.teams, sizeof(launch->teams));
	memcpy(launch->threads, geometry.threads, sizeof(launch->threads));
	return 0;
}
