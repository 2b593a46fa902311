/* SPDX-License-Identifier: Apache-2.0 */
/* Threads come and go. Their mappings outlive them, and what Offramp kept for them does not. */
#include <pthread.h>

#include "scenarios.h"

static void run_in_thread(void *(*body)(void *), void *argument)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, body, argument) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
}

static void *enter_and_increment(void *argument)
{
	int *cell = argument;

#pragma omp target enter data map(to : cell[0 : 1])
#pragma omp target
	++*cell;
	return NULL;
}

static void mapping_outlives_its_thread(void)
{
	int cell = 0;

	for (int i = 0; i < 50; i++)
		run_in_thread(enter_and_increment, &cell);
	for (int i = 0; i < 50; i++) {
		CHECK(cell == 0);
#pragma omp target exit data map(from : cell)
	}
	CHECK(cell == 50);
}

static void *use_private_storage(void *argument)
{
	int *cell = argument, scratch[4096] = { [4095] = 1 };

#pragma omp target firstprivate(scratch) map(tofrom : cell[0 : 1])
	*cell += scratch[4095];
	return NULL;
}

static void ended_threads_hold_no_device_memory(void)
{
	enum {
		THREADS = 1000
	};
	static int cells[THREADS];
	int device = omp_get_default_device();
	uint64_t before = bytes_in_use(device);

	for (int i = 0; i < THREADS; i++) {
		run_in_thread(use_private_storage, &cells[i]);
		CHECK(cells[i] == 1);
	}
	CHECK(bytes_in_use(device) == before);
}

static pthread_key_t late_key;

static void leave_at_thread_exit(void *argument)
{
	int *cell = argument;

#pragma omp target exit data device(0) map(from : cell[0 : 1])
}

static void *enter_until_thread_exit(void *argument)
{
	int *cell = argument;

#pragma omp target enter data device(0) map(to : cell[0 : 1])
#pragma omp target device(0)
	++*cell;
	pthread_setspecific(late_key, cell);
	return NULL;
}

/* This key is newer than Offramp's, so its destructor runs after Offramp's own. */
static void offload_in_thread_destructor(void)
{
	int cell = 0;

	require_device();
	CHECK(pthread_key_create(&late_key, leave_at_thread_exit) == 0);
	for (int round = 1; round <= 20; round++) {
		run_in_thread(enter_until_thread_exit, &cell);
		CHECK(cell == round);
	}
}

SCENARIOS(mapping_outlives_its_thread, ended_threads_hold_no_device_memory,
	  offload_in_thread_destructor)
