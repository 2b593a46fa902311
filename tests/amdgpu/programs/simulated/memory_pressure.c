/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What is kept for reuse is bounded, and is given back before anything fails.
 *
 * ENV: HSA_STANDIN_MEMORY_MB=64 LIBOMPTARGET_HEAP_SIZE=4096
 * RUN: idle_memory_is_given_back
 * ENV: OFFRAMP_CACHE_SIZE=32M
 * RUN: other_threads_caches_are_given_back
 * ENV: OFFRAMP_CACHE_SIZE=32M
 * RUN: allocation_fails_and_recovers
 * RUN: caches_are_bounded
 * ENV: HSA_STANDIN_MEMORY_MB=16384
 * RUN: mapping_too_much_is_explained
 * FAILS: yes
 * STDERR: out of device memory
 * STDERR: \bhuge\b
 * STDERR: memory_pressure\.c:\d+
 *
 * FLAGS: -g
 */
#include <sys/mman.h>

#include "scenarios.h"

#define MIB (1L << 20)

/* Mapped with `alloc`, so it is never touched. */
static char *address_space(size_t size)
{
	char *space =
		mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	CHECK(space != MAP_FAILED);
	return space;
}

static void map_and_leave(size_t size, int count)
{
	char *space = address_space(size * count);

	for (char *piece = space; piece < space + size * count; piece += size) {
#pragma omp target data map(alloc : piece[0 : size])
		;
	}
}

static void idle_memory_is_given_back(void)
{
	map_and_leave(MIB, 40);
	CHECK(COUNT(DEVICE_BYTES) > 4 * MIB);
	map_and_leave(60 * MIB, 2);
	map_and_leave(3 * MIB, 40);
}

static void other_threads_caches_are_given_back(void)
{
#pragma omp parallel num_threads(4)
	{
		map_and_leave(MIB / 4, 40);
#pragma omp barrier
#pragma omp single
		{
			CHECK(COUNT(DEVICE_BYTES) > 4 * MIB);
			map_and_leave(60 * MIB, 1);
		}
	}
}

static void allocation_fails_and_recovers(void)
{
	int gpu = omp_get_default_device();
	void *first = omp_target_alloc(40 * MIB, gpu);

	CHECK(first && !omp_target_alloc(40 * MIB, gpu) && !omp_target_alloc(100 * MIB, gpu));
	omp_target_free(first, gpu);
	first = omp_target_alloc(50 * MIB, gpu);
	CHECK(first);
	omp_target_free(first, gpu);
}

static void caches_are_bounded(void)
{
	require_gpu();
	uint64_t floor = COUNT(DEVICE_BYTES);

	for (int i = 1; i <= 120; i++)
		map_and_leave(i * MIB, 1);
	CHECK(COUNT(DEVICE_BYTES) < 4096 * MIB);
	CHECK(!OFFRAMP_FUNCTION(offramp_trim)(omp_get_default_device()));
	CHECK(COUNT(DEVICE_BYTES) <= floor);
}

static void mapping_too_much_is_explained(void)
{
	char *huge = address_space(100 * MIB);

	require_gpu();
#pragma omp target enter data map(alloc : huge[0 : 100 * MIB])
}

SCENARIOS(idle_memory_is_given_back, other_threads_caches_are_given_back,
	  allocation_fails_and_recovers, caches_are_bounded, mapping_too_much_is_explained)
