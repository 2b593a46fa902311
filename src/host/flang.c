/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The device runtime that flang's kernels call even on x86_64. They are written for a GPU: the
 * kernel is called once for each team, and a loop is a body that the runtime calls.
 *
 * These are exported so that images link. The loops take more arguments than are named here: the
 * team's size, and chunk sizes for which flang always passes 0.
 */
#include "bindings.h"
#include "call.h"
#include "team.h"

#include <sched.h>

/* What __kmpc_target_init() tells the kernel to do. */
enum {
	KERNEL_RUN = -1,
	KERNEL_RETURN = 0
};

#define SHARED_ALIGN 16

static void kernel_run_team(const int *gtid, const int *thread)
{
	const struct region *region = region_current();

	(void)gtid;
	(void)thread;
	kernel_call(region->kernel, region->launch);
}

static int clause_count(uint32_t value)
{
	return value > INT_MAX ? INT_MAX : (int)value;
}

static void kernel_run_league(const struct offramp_launch *launch)
{
	league_run(&(struct outlined){ .where = no_position, .function = kernel_run_team },
		   clause_count(launch->teams[0]), clause_count(launch->threads[0]));
}

/* Without a teams construct flang asks for one team. */
HOST_EXPORT int __kmpc_target_init(void *kernel_environment, void *launch_environment)
{
	struct region *region = region_current();
	const struct offramp_launch *launch = region->launch;

	(void)kernel_environment;
	(void)launch_environment;
	if (region->teams)
		return KERNEL_RUN;
	if (!launch->has_teams || launch->teams[0] == 1) {
		region->thread_limit =
			limit_min(region->thread_limit, clause_count(launch->threads[0]));
		return KERNEL_RUN;
	}
	gate_call(kernel_run_league, (void *[]){ (void *)launch }, 1);
	return KERNEL_RETURN;
}

HOST_EXPORT void __kmpc_target_deinit(void)
{
}

HOST_EXPORT void __kmpc_parallel_51(const struct ident *where, int gtid, int condition, int threads,
				    int binding, void *function, void *wrapper, void **args,
				    size_t count)
{
	(void)gtid;
	(void)binding; /* it comes through __kmpc_push_proc_bind() */
	(void)wrapper;
	team_run(&(struct outlined){ where, function, args, count }, condition ? threads : 1);
}

HOST_EXPORT void __kmpc_parallel_60(const struct ident *where, int gtid, int condition, int threads,
				    int binding, void *function, void *wrapper, void **args,
				    size_t count, int strict)
{
	(void)strict;
	__kmpc_parallel_51(where, gtid, condition, threads, binding, function, wrapper, args,
			   count);
}

HOST_EXPORT void *__kmpc_alloc_shared(size_t size)
{
	void *memory = host_core->alloc(size + 1, SHARED_ALIGN);

	if (!memory)
		host_core->fatal(region_current()->image->device->number, NULL,
				 "out of memory for %zu bytes of a kernel's variables", size);
	return memory;
}

HOST_EXPORT void __kmpc_free_shared(void *memory, size_t size)
{
	host_core->free(memory, size + 1, SHARED_ALIGN);
}

static struct span span_of_team(uint64_t count)
{
	const struct region *region = region_current();

	return span_split((struct span){ 0, count }, region->team, region_teams(region));
}

static struct span span_of_thread(struct span whole)
{
	region_awake();
	return span_split(whole, libomp.get_thread_num(), libomp.get_num_threads());
}

/* The index goes in a register, so a body with a 32-bit one reads the low half. */
typedef void loop_body_fn(uint64_t index, void *data);

static void span_run(struct span span, loop_body_fn *body, void *data)
{
	for (uint64_t index = span.begin; index < span.end; index++)
		body(index, data);
}

/* flang drops the barrier that ends a `do` construct, and does not say whether it has `nowait`. */
static void loop_share(loop_body_fn *body, void *data, uint64_t count)
{
	struct region *region = region_awake();
	bool outer = region->in_static_loop;

	region->in_static_loop = true;
	span_run(span_of_thread((struct span){ 0, count }), body, data);
	region->in_static_loop = outer;
	if (libomp.get_num_threads() == 1)
		return;
	/* Pairs with the acquire in ordered(). */
	atomic_fetch_add_explicit(&region->loops_done[libomp.get_thread_num()], 1,
				  memory_order_release);
	libomp.barrier(no_position, libomp.global_thread_num(no_position));
}

/* Each thread has one span of the loop, so its turn comes when those before it have finished. */
static void ordered(const struct ident *where, int gtid)
{
	const struct region *region = region_current();
	atomic_uint *done = region->loops_done;
	int thread = libomp.get_thread_num();

	if (!region->in_static_loop) {
		libomp.ordered(where, gtid);
		return;
	}
	for (int other = 0; other < thread; other++)
		/* Pairs with the release in loop_share(). */
		while (atomic_load_explicit(&done[other], memory_order_acquire) ==
		       atomic_load_explicit(&done[thread], memory_order_relaxed))
			sched_yield();
}

static void end_ordered(const struct ident *where, int gtid)
{
	if (!region_current()->in_static_loop)
		libomp.end_ordered(where, gtid);
}

#define STATIC_LOOPS(width, count_type)                                                      \
	HOST_EXPORT void __kmpc_for_static_loop_##width(                                     \
		const struct ident *where, loop_body_fn *body, void *data, count_type count) \
	{                                                                                    \
		(void)where;                                                                 \
		loop_share(body, data, count);                                               \
	}                                                                                    \
                                                                                             \
	HOST_EXPORT void __kmpc_distribute_static_loop_##width(                              \
		const struct ident *where, loop_body_fn *body, void *data, count_type count) \
	{                                                                                    \
		(void)where;                                                                 \
		span_run(span_of_team(count), body, data);                                   \
	}                                                                                    \
                                                                                             \
	HOST_EXPORT void __kmpc_distribute_for_static_loop_##width(                          \
		const struct ident *where, loop_body_fn *body, void *data, count_type count) \
	{                                                                                    \
		(void)where;                                                                 \
		span_run(span_of_thread(span_of_team(count)), body, data);                   \
	}

STATIC_LOOPS(4u, uint32_t)
STATIC_LOOPS(8u, uint64_t)

const struct binding flang_bindings[] = {
	{ "__kmpc_target_init", __kmpc_target_init, UNGATED },
	{ "__kmpc_parallel_51", __kmpc_parallel_51, GATED },
	{ "__kmpc_parallel_60", __kmpc_parallel_60, GATED },
	{ "__kmpc_for_static_loop_4u", __kmpc_for_static_loop_4u, GATED },
	{ "__kmpc_for_static_loop_8u", __kmpc_for_static_loop_8u, GATED },
	{ "__kmpc_distribute_static_loop_4u", __kmpc_distribute_static_loop_4u, GATED },
	{ "__kmpc_distribute_static_loop_8u", __kmpc_distribute_static_loop_8u, GATED },
	{ "__kmpc_distribute_for_static_loop_4u", __kmpc_distribute_for_static_loop_4u, GATED },
	{ "__kmpc_distribute_for_static_loop_8u", __kmpc_distribute_for_static_loop_8u, GATED },
	{ "__kmpc_ordered", ordered, GATED },
	{ "__kmpc_end_ordered", end_ordered, GATED },
	{ 0 },
};
