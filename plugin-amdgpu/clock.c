/* SPDX-License-Identifier: Apache-2.0 */
#include "clock.h"

#include <time.h>

#include "runtime.h"

#define NS_PER_SECOND 1000000000
#define COMPARISONS 8

static uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* The quickest reading is the one least disturbed by preemption. */
struct clock_origin clock_compare(void)
{
	struct clock_origin best = { 0 };
	uint64_t quickest = UINT64_MAX;

	for (int i = 0; i < COMPARISONS; i++) {
		uint64_t ticks = 0, before = monotonic_ns(), took;

		hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &ticks);
		took = monotonic_ns() - before;
		if (took < quickest) {
			quickest = took;
			best = (struct clock_origin){ ticks, before + took / 2 };
		}
	}
	return best;
}

uint64_t clock_translate(struct clock_origin origin, uint64_t ticks)
{
	__int128 elapsed = (int64_t)(ticks - origin.ticks);

	return origin.ns + (uint64_t)(elapsed * NS_PER_SECOND / settings.ticks_per_second);
}
