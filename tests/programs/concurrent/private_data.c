/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What one thread maps is undisturbed by whatever others map and unmap beside it.
 *
 * REPEAT: 6
 */
#include "scenarios.h"

enum {
	THREADS = 6
};

#ifndef ROUNDS
#define ROUNDS 10000
#endif

static void concurrent_associate_and_disassociate(void)
{
	int device = omp_get_default_device();

#pragma omp parallel num_threads(THREADS)
	for (int round = 0; round < ROUNDS / 2; round++) {
		int cell[4] = { 0 };
		void *memory = omp_target_alloc(sizeof(cell), device);

		CHECK(omp_target_associate_ptr(cell, memory, sizeof(cell), 0, device) == 0);
#pragma omp target map(always, tofrom : cell)
		cell[1] += round;
		CHECK(cell[1] == round);
		CHECK(omp_target_disassociate_ptr(cell, device) == 0);
		omp_target_free(memory, device);
	}
}

static void concurrent_lookups_during_churn(void)
{
	enum {
		BATCH = 100
	};
	int device = omp_get_default_device();

#pragma omp parallel num_threads(THREADS)
	{
		long anchor[2] = { 0 }, churn[BATCH][2] = { { 0 } };

#pragma omp target enter data map(to : anchor)
		void *home = omp_get_mapped_ptr(anchor, device);

		CHECK(home);
		for (int round = 0; round < ROUNDS / 50; round++) {
			for (int b = 0; b < BATCH; b++) {
#pragma omp target enter data map(alloc : churn[b][0 : 2])
				CHECK(omp_get_mapped_ptr(anchor, device) == home);
			}
			for (int b = 0; b < BATCH; b++) {
				CHECK(is_present(&churn[b][1]));
#pragma omp target exit data map(release : churn[b][0 : 2])
				CHECK(!is_present(churn[b]));
			}
		}
#pragma omp target exit data map(release : anchor)
	}
}

static void concurrent_neighbours_of_changing_size(void)
{
	enum {
		WIDTH = 8
	};
	int slots[THREADS * WIDTH] = { 0 };

#pragma omp parallel for num_threads(THREADS)
	for (int t = 0; t < THREADS; t++)
		for (int round = 0; round < ROUNDS; round++) {
			int skip = round % 3, length = WIDTH - skip - round % 5;
			int *mine = &slots[t * WIDTH + skip];

			mine[0] = round;
#pragma omp target map(tofrom : mine[0 : length])
			mine[length - 1] = mine[0] + t;
			CHECK(mine[length - 1] == round + t);
		}
}

static void concurrent_exit_on_another_thread(void)
{
	static int cells[ROUNDS];

#pragma omp parallel num_threads(THREADS)
	{
#pragma omp for schedule(static)
		for (int i = 0; i < ROUNDS; i++) {
			cells[i] = i;
#pragma omp target enter data map(to : cells[i : 1])
			cells[i] = -1;
		}
#pragma omp for schedule(static, 1)
		for (int i = 0; i < ROUNDS; i++) {
#pragma omp target exit data map(from : cells[i : 1])
			CHECK(cells[i] == i);
		}
	}
}

SCENARIOS(concurrent_associate_and_disassociate, concurrent_lookups_during_churn,
	  concurrent_neighbours_of_changing_size, concurrent_exit_on_another_thread)
