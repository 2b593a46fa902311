/* SPDX-License-Identifier: Apache-2.0 */
/* Requirements other than unified_shared_memory are met with memory still separate. */
#pragma omp requires unified_address, dynamic_allocators

#include "scenarios.h"

static void memory_stays_separate(void)
{
	int cell = 1;

#pragma omp target map(to : cell)
	cell = 2;
	CHECK(cell == 1);
}

static void device_pointers_need_no_clause(void)
{
	int device = omp_get_default_device(), seen = 0;
	int *memory = omp_target_alloc(4 * sizeof(int), device), *last = memory + 3;

#pragma omp target
	*last = 7;
#pragma omp target map(from : seen)
	seen = memory[3];
	CHECK(seen == 7);
	omp_target_free(memory, device);
}

SCENARIOS(memory_stays_separate, device_pointers_need_no_clause)
