/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A region is an initial thread of a device: a kernel, or one team of its league.
 *
 * It runs on the thread that launched it. It starts dormant, which costs a few stores. The first
 * call that depends on the thread's OpenMP state wakes it: it opens a libomp team of one, which
 * shields the launcher's team and control variables, and notes how deep that team lies so that
 * levels can be counted from there. Every __kmpc_ call that takes a gtid follows
 * __kmpc_global_thread_num() or a fork, so only those, and the omp_ routines, have to wake it.
 */
#ifndef OFFRAMP_HOST_REGION_H
#define OFFRAMP_HOST_REGION_H

#include "gate.h"
#include "image.h"
#include "libomp.h"

#include <limits.h>
#include <string.h>

/*
 * Each thread has a copy: the members of a team copy their primary's. All zero, on a thread that
 * a kernel made for itself, passes every call on to libomp.
 */
struct region {
	struct offramp_image *image;
	struct offramp_kernel *kernel; /* null in constructors and destructors */
	const struct offramp_launch *launch;
	bool dormant;
	bool lent; /* to a partner, whose copy is the one that wakes */
	bool in_league; /* other teams run at the same time */
	bool reducing; /* this thread holds the device's reduction lock */
	bool in_static_loop; /* one of flang's, of which libomp knows nothing */
	int helpers; /* how many may be lending regions, if this one is lent */
	int team, teams; /* `teams` is 0 outside a teams construct */
	int asked_threads, asked_teams; /* by the clauses of the construct that comes next */
	/* Waking sets these three, unless a league has. */
	int threads; /* the default size of a team */
	int thread_limit;
	int room; /* the largest team that this thread may start */

	/* The rest has no value while the region is dormant. */
	int base_level, base_active_level; /* libomp's levels at the region's level 0 */
	uintptr_t outer_allocator;
	const void *initial_task; /* as task_identity() gives it */
	void *stand_in_task; /* if libomp made no implicit one */
	void *group_memory;
	atomic_uint *loops_done; /* by each member of the innermost team of several */
};

struct region_scope {
	struct region **begun, *outer;
};

struct thread_regions {
	struct region *begun; /* innermost, on this thread's stack */
	struct region joined; /* as a member of another thread's team, or as its partner */
};

#pragma GCC visibility push(hidden)

extern _Thread_local struct thread_regions thread_regions;

void region_wake(struct region *region);
void region_close(struct region *region);
/* Give the current task the control variables that a region starts with. */
void region_reset_controls(const struct region *region);

#pragma GCC visibility pop

static inline struct region *region_current(void)
{
	struct region *begun = thread_regions.begun;

	return begun ? begun : &thread_regions.joined;
}

static inline struct region *region_awake(void)
{
	struct region *region = region_current();

	if (region->dormant)
		region_wake(region);
	return region;
}

/* Clearing all of it would double the cost of a launch. */
static inline void region_init(struct region *region, struct offramp_image *image)
{
	memset(region, 0, offsetof(struct region, base_level));
	region->image = image;
}

/* Make a region this thread's until region_end(). */
static inline struct region_scope region_begin(struct region *region)
{
	struct region_scope scope = { .begun = &thread_regions.begun };

	/* Keep the address in a register: compilers would ask the loader for it again. */
	__asm__("" : "+r"(scope.begun));
	scope.outer = *scope.begun;
	*scope.begun = region;
	region->dormant = true;
	return scope;
}

/* Returns once the region's tasks are complete. */
static inline void region_end(struct region *region, struct region_scope scope)
{
	if (!region->dormant)
		region_close(region);
	else if (region->lent)
		gate_reclaim();
	*scope.begun = scope.outer;
}

/* The tighter of two limits, where 0 stands for none. */
static inline int limit_min(int a, int b)
{
	return !a || (b && b < a) ? b : a;
}

/* One's part of `total` when `ways` share it: at least 1, unless there is no limit. */
static inline int limit_share(int total, int ways)
{
	return total && total < ways ? 1 : total / ways;
}

static inline int region_level(const struct region *region)
{
	return region->dormant ? 0 : libomp.get_level() - region->base_level;
}

static inline int region_max_levels(const struct region *region, int libomp_levels)
{
	return libomp_levels == INT_MAX ? INT_MAX : libomp_levels - region->base_active_level;
}

static inline int libomp_max_levels(const struct region *region, int levels)
{
	return levels > INT_MAX - region->base_active_level ? INT_MAX :
							      levels + region->base_active_level;
}

#endif
