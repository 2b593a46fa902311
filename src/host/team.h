/* SPDX-License-Identifier: Apache-2.0 */
/* The `parallel` and `teams` constructs of a region. */
#ifndef OFFRAMP_HOST_TEAM_H
#define OFFRAMP_HOST_TEAM_H

#include "region.h"

/* What each thread or team runs: function(&gtid, &thread number, args...). */
struct outlined {
	const struct ident *where;
	void *function;
	void *const *args;
	size_t arg_count;
};

/* Iterations [begin, end) of a loop that counts from 0. */
struct span {
	uint64_t begin, end;
};

#pragma GCC visibility push(hidden)

/* In both, 0 stands for a clause that was not given. */
void team_run(const struct outlined *body, int threads);
void league_run(const struct outlined *body, int teams, int thread_limit);

#pragma GCC visibility pop

/* Part `index` of `parts` nearly equal ones. */
static inline struct span span_split(struct span whole, int index, int parts)
{
	uint64_t size = (whole.end - whole.begin) / (uint64_t)parts;
	uint64_t longer = (whole.end - whole.begin) % (uint64_t)parts;
	uint64_t before = (uint64_t)index;
	uint64_t begin = whole.begin + before * size + (before < longer ? before : longer);

	return (struct span){ begin, begin + size + (before < longer) };
}

static inline int device_teams(const struct offramp_device *device)
{
	int teams = atomic_load_explicit(&device->teams, memory_order_relaxed);

	return teams ? teams : device_defaults.teams;
}

static inline int device_team_threads(const struct offramp_device *device)
{
	int threads = atomic_load_explicit(&device->team_threads, memory_order_relaxed);

	return threads ? threads : device_defaults.team_threads;
}

static inline int region_teams(const struct region *region)
{
	return region->teams ? region->teams : 1;
}

#endif
