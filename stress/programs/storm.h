/* SPDX-License-Identifier: Apache-2.0 */
/* What the storms that are real OpenMP programs share. */
#ifndef OFFRAMP_STRESS_STORM_H
#define OFFRAMP_STRESS_STORM_H

#include <unistd.h>

#include "check.h"
#include "stress.h"

#ifndef ON_GPU
#define ON_GPU 0
#endif
/* A region costs far more on the HSA stand-in. */
#define ROUNDS (ON_GPU ? 1024 : 8192)

/* As storm_run(), and afterwards no entry and no device byte may remain. */
static inline long storm_checked(void (*body)(struct worker *), unsigned int threads,
				 unsigned int rounds)
{
	int device = omp_get_default_device();
	uint64_t bytes = bytes_in_use(device), permanent = usage_of(device).permanent;
	long total = storm_run(body, threads, rounds);

	CHECK_NOTHING_MAPPED();
	/* libomp's own threads cannot be joined, and may be freeing their dormant entries now. */
	for (int polls = 0; polls < 10000 && bytes_in_use(device) != bytes; polls++)
		usleep(1000);
	EXPECT_EQUAL(bytes_in_use(device), bytes);
	EXPECT_EQUAL(usage_of(device).dormant, 0);
	EXPECT_EQUAL(usage_of(device).permanent, permanent);
	return total;
}

/* Few enough objects to be shared, and enough that each often loses its last user. */
static inline unsigned int worker_pick(struct worker *worker)
{
	return random_below(&worker->random, 1 + worker->count / 4);
}

/* Add 1, through a region, to a counter that other threads may be adding to. */
static inline void counter_offload(long *counter)
{
#pragma omp target map(tofrom : counter[0 : 1])
#pragma omp atomic
	counter[0]++;
}

static inline long counters_take(long *counters, size_t count)
{
	long sum = 0;

	for (size_t i = 0; i < count; i++) {
		sum += counters[i];
		counters[i] = 0;
	}
	return sum;
}

#endif
