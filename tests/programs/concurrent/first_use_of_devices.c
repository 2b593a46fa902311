/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Threads that race to be the first user of each device all run on it, and all read the initial
 * value of a declare-target variable.
 *
 * REPEAT: 20
 */
#include <pthread.h>

#include "check.h"

enum {
	THREADS = 12
};

int seed = 77;
#pragma omp declare target to(seed)

static pthread_barrier_t start;

static void *first_use(void *index)
{
	int device, seen = 0;

	pthread_barrier_wait(&start);
	CHECK(omp_get_num_devices() > 0);
	device = (int)(intptr_t)index % omp_get_num_devices();
#pragma omp target device(device) map(from : seen)
	seen = omp_is_initial_device() ? -1 : seed;
	CHECK(seen == 77);
	return NULL;
}

int main(void)
{
	pthread_t threads[THREADS];

	pthread_barrier_init(&start, NULL, THREADS);
	for (intptr_t t = 0; t < THREADS; t++)
		CHECK(pthread_create(&threads[t], NULL, first_use, (void *)t) == 0);
	for (int t = 0; t < THREADS; t++)
		pthread_join(threads[t], NULL);
	require_device();
	CHECK_NOTHING_MAPPED();
	return 0;
}
