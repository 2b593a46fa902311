/* SPDX-License-Identifier: Apache-2.0 */
/* The __kmpc_ calls that mean something else in a kernel than on the host. */
#include "bindings.h"
#include "team.h"

#include <stdarg.h>

enum {
	SCHEDULE_DISTRIBUTE_CHUNKS = 91,
	SCHEDULE_DISTRIBUTE = 92,
};

/* What __kmpc_reduce() returns to the thread that must combine its result without atomics. */
#define REDUCE_PLAINLY 1

/* A lone thread's first piece of a static loop, as offsets from the loop's lower bound. */
struct portion {
	struct span first;
	uint64_t stride;
	bool has_last;
};

static int global_thread_num(const struct ident *where)
{
	region_awake();
	return libomp.global_thread_num(where);
}

static int clause_take(int *clause)
{
	int value = *clause;

	*clause = 0;
	return value;
}

static void push_num_threads(const struct ident *where, int gtid, int threads)
{
	(void)where;
	(void)gtid;
	region_current()->asked_threads = threads;
}

static void push_num_teams(const struct ident *where, int gtid, int teams, int thread_limit)
{
	push_num_threads(where, gtid, thread_limit);
	region_current()->asked_teams = teams;
}

static void push_num_teams_range(const struct ident *where, int gtid, int least, int most,
				 int thread_limit)
{
	int teams = limit_min(most, region_current()->threads);

	push_num_teams(where, gtid,
		       !least || !most ? most :
		       least > teams   ? least :
					 teams,
		       thread_limit);
}

static void serialized_parallel(const struct ident *where, int gtid)
{
	clause_take(&region_current()->asked_threads);
	libomp.serialized_parallel(where, gtid);
}

static void parallel_start(const struct outlined *body)
{
	team_run(body, clause_take(&region_current()->asked_threads));
}

static void teams_start(const struct outlined *body)
{
	struct region *region = region_current();

	league_run(body, clause_take(&region->asked_teams), clause_take(&region->asked_threads));
}

static void fork_start(void *start, const struct ident *where, int count, void *function,
		       va_list list)
{
	void *args[count + 1];
	void *body = &(struct outlined){ where, function, args, (size_t)count };

	for (int i = 0; i < count; i++)
		args[i] = va_arg(list, void *);
	gate_call(start, &body, 1);
}

static void fork_call(const struct ident *where, int count, void *function, ...)
{
	va_list list;

	va_start(list, function);
	fork_start(parallel_start, where, count, function, list);
	va_end(list);
}

static void fork_teams(const struct ident *where, int count, void *function, ...)
{
	va_list list;

	va_start(list, function);
	fork_start(teams_start, where, count, function, list);
	va_end(list);
}

static void fork_call_if(const struct ident *where, int count, void *function, int condition,
			 void *arg)
{
	int threads = clause_take(&region_current()->asked_threads);

	team_run(&(struct outlined){ where, function, &arg, count > 0 }, condition ? threads : 1);
}

static struct portion portion_in_chunks(uint64_t count, uint64_t chunk, uint64_t team,
					uint64_t teams)
{
	uint64_t chunks = (count - 1) / chunk + 1;

	if (team >= chunks)
		return (struct portion){ .first = { count, count }, .stride = chunk };
	return (struct portion){
		.first = { team * chunk, (team + 1) * chunk },
		.stride = chunk * (teams < chunks ? teams : chunks),
		.has_last = team == (chunks - 1) % teams,
	};
}

static struct portion portion_find(int schedule, uint64_t count, int64_t chunk)
{
	const struct region *region = region_current();
	struct span first = { 0, count };

	if (schedule == SCHEDULE_DISTRIBUTE_CHUNKS) {
		uint64_t size = chunk < 1 ? 1 : (uint64_t)chunk;

		return portion_in_chunks(count, size < count ? size : count, (uint64_t)region->team,
					 (uint64_t)region_teams(region));
	}
	if (schedule == SCHEDULE_DISTRIBUTE)
		first = span_split(first, region->team, region_teams(region));
	return (struct portion){ first, count, first.begin < first.end && first.end == count };
}

/*
 * libomp divides a loop only among several threads. A `distribute` loop is always met by a lone
 * one, and libomp would divide it among the launcher's team. Compilers normalise the step to 1.
 */
#define STATIC_INIT(width, bound, difference)                                                     \
	static void for_static_init_##width(                                                      \
		const struct ident *where, int gtid, int schedule, int *last,                     \
		__typeof__(bound) *lower, __typeof__(bound) *upper,                               \
		__typeof__(difference) *stride, difference step, difference chunk)                \
	{                                                                                         \
		struct portion portion = { .stride = 1 };                                         \
                                                                                                  \
		if (libomp.get_num_threads() > 1) {                                               \
			libomp.for_static_init_##width(where, gtid, schedule, last, lower, upper, \
						       stride, step, chunk);                      \
			return;                                                                   \
		}                                                                                 \
		if (*lower <= *upper)                                                             \
			portion = portion_find(schedule, (uint64_t)*upper - (uint64_t)*lower + 1, \
					       chunk);                                            \
		if (portion.first.end)                                                            \
			*upper = (bound)((uint64_t)*lower + portion.first.end - 1);               \
		*lower = (bound)((uint64_t)*lower + portion.first.begin);                         \
		*stride = (difference)portion.stride;                                             \
		*last = portion.has_last;                                                         \
	}

STATIC_INIT(4, int32_t, int32_t)
STATIC_INIT(4u, uint32_t, int32_t)
STATIC_INIT(8, int64_t, int64_t)
STATIC_INIT(8u, uint64_t, int64_t)

static void for_static_fini(const struct ident *where, int gtid)
{
	if (libomp.get_num_threads() > 1)
		libomp.for_static_fini(where, gtid);
}

/*
 * libomp orders the combiners of one team only. Teams combine into the same variable too: clang's
 * at the end of the team, and flang's straight from the innermost parallel region.
 */
static int reduction_begin(int method)
{
	struct region *region = region_current();

	if (method == REDUCE_PLAINLY && region->in_league) {
		pthread_mutex_lock(&region->image->device->reduction_lock);
		region->reducing = true;
	}
	return method;
}

static void reduction_end(void)
{
	struct region *region = region_current();

	if (region->reducing) {
		region->reducing = false;
		pthread_mutex_unlock(&region->image->device->reduction_lock);
	}
}

static int reduce(const struct ident *where, int gtid, int count, size_t size, void *data,
		  void *combine, void *lock)
{
	return reduction_begin(libomp.reduce(where, gtid, count, size, data, combine, lock));
}

static int reduce_nowait(const struct ident *where, int gtid, int count, size_t size, void *data,
			 void *combine, void *lock)
{
	return reduction_begin(libomp.reduce_nowait(where, gtid, count, size, data, combine, lock));
}

static void end_reduce(const struct ident *where, int gtid, void *lock)
{
	reduction_end();
	libomp.end_reduce(where, gtid, lock);
}

static void end_reduce_nowait(const struct ident *where, int gtid, void *lock)
{
	reduction_end();
	libomp.end_reduce_nowait(where, gtid, lock);
}

const struct binding construct_bindings[] = {
	{ "__kmpc_global_thread_num", global_thread_num, GATED },
	{ "__kmpc_push_num_threads", push_num_threads, GATED },
	{ "__kmpc_push_num_threads_strict", push_num_threads, GATED },
	{ "__kmpc_push_num_teams", push_num_teams, GATED },
	{ "__kmpc_push_num_teams_51", push_num_teams_range, GATED },
	{ "__kmpc_serialized_parallel", serialized_parallel, GATED },
	{ "__kmpc_fork_call", fork_call, UNGATED },
	{ "__kmpc_fork_call_if", fork_call_if, GATED },
	{ "__kmpc_fork_teams", fork_teams, UNGATED },
	{ "__kmpc_for_static_init_4", for_static_init_4, GATED },
	{ "__kmpc_for_static_init_4u", for_static_init_4u, GATED },
	{ "__kmpc_for_static_init_8", for_static_init_8, GATED },
	{ "__kmpc_for_static_init_8u", for_static_init_8u, GATED },
	{ "__kmpc_for_static_fini", for_static_fini, GATED },
	{ "__kmpc_reduce", reduce, GATED },
	{ "__kmpc_reduce_nowait", reduce_nowait, GATED },
	{ "__kmpc_end_reduce", end_reduce, GATED },
	{ "__kmpc_end_reduce_nowait", end_reduce_nowait, GATED },
	{ 0 },
};
