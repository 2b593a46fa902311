/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Threads that map one struct and its buffer all find the pointer attached on the device, and the
 * host never sees a device pointer.
 *
 * REPEAT: 6
 */
#include "scenarios.h"

enum {
	THREADS = 4,
	N = 64
};

#ifndef ROUNDS
#define ROUNDS 10000
#endif

struct view {
	int count, uses;
	int *items;
};
#pragma omp declare mapper(deep : struct view v) map(v, v.items[0 : N])

static void concurrent_deep_copy_of_shared_struct(void)
{
	int items[N] = { 0 };
	struct view v = { N, 0, items };

#pragma omp parallel num_threads(THREADS)
	for (int round = 0; round < ROUNDS; round++) {
		uintptr_t seen = 0;

#pragma omp target map(to : v, v.items[0 : N]) map(from : seen)
		seen = v.count == N ? (uintptr_t)v.items : 0;
		CHECK(seen && seen != (uintptr_t)items);
	}
}

static void concurrent_mapper_loses_no_write(void)
{
	int items[N] = { 0 };
	struct view v = { N, 0, items };

#pragma omp parallel for num_threads(THREADS)
	for (int i = 0; i < THREADS * ROUNDS; i++) {
#pragma omp target map(mapper(deep), tofrom : v)
		{
#pragma omp atomic
			v.uses++;
#pragma omp atomic
			v.items[N - 1]++;
		}
		CHECK(*(int *volatile *)&v.items == items);
	}
	CHECK(v.uses == THREADS * ROUNDS && items[N - 1] == THREADS * ROUNDS);
}

static void concurrent_attachments_in_one_entry(void)
{
	struct view views[THREADS] = { 0 };

#pragma omp target data map(to : views)
#pragma omp parallel for num_threads(THREADS)
	for (int t = 0; t < THREADS; t++) {
		struct view *mine = &views[t];
		int buffers[2] = { 0 };

		for (int round = 0; round < ROUNDS; round++) {
			mine->items = &buffers[round % 2];
#pragma omp target data map(tofrom : mine->items[0 : 1])
			{
#pragma omp target
				mine->uses = ++mine->items[0];
#pragma omp target update from(mine[0 : 1])
			}
			CHECK(mine->items == &buffers[round % 2]);
			CHECK(mine->uses == round / 2 + 1 && *mine->items == mine->uses);
		}
	}
}

SCENARIOS(concurrent_deep_copy_of_shared_struct, concurrent_mapper_loses_no_write,
	  concurrent_attachments_in_one_entry)
