/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Unified shared memory works with XNACK, and is refused with the reason without it.
 *
 * RUN: all
 * ENV: HSA_XNACK=1
 * RUN: all
 * ENV: HSA_XNACK=0
 * FAILS: yes
 * DEVICE: no
 * STDERR: requires unified_shared_memory.*HSA_XNACK=1
 */
#pragma omp requires unified_shared_memory

#include "scenarios.h"

int global = 1;
#pragma omp declare target(global)

static void host_memory_is_used_in_place(void)
{
	int *heap = calloc(1000, sizeof(int));

#pragma omp target
	heap[0] = global++;
	uint64_t copies = COUNT(COPIES_IN) + COUNT(COPIES_OUT);

#pragma omp target map(tofrom : heap[0 : 1000])
	heap[999] = global;
	CHECK(heap[0] == 1 && heap[999] == 2 && global == 2);
	CHECK(COUNT(COPIES_IN) + COUNT(COPIES_OUT) == copies);
	free(heap);
}

static void close_makes_a_device_copy(void)
{
	int values[100] = { 5 };

#pragma omp target map(close, to : values)
	values[0]++;
	CHECK(values[0] == 5);
#pragma omp target map(close, tofrom : values)
	values[0]++;
	CHECK(values[0] == 6);
}

SCENARIOS(host_memory_is_used_in_place, close_makes_a_device_copy)
