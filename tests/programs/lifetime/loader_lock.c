/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A constructor runs under the loader's lock. It may call code that offloads, even while another
 * thread is using the device for the first time and needs that lock to load the image.
 *
 * LIBRARY: plain
 * FLAGS: -rdynamic
 * RUN: all
 */
void constructor_step(void);

#ifdef LIBRARY

__attribute__((constructor)) static void library_open(void)
{
	constructor_step();
}

#else

#include <pthread.h>
#include <semaphore.h>

#include "scenarios.h"

static sem_t constructing;

static void offload(void)
{
	int on_host = 1;

#pragma omp target map(from : on_host)
	on_host = omp_is_initial_device();
	CHECK(!on_host);
}

void constructor_step(void)
{
	sem_post(&constructing);
	usleep(100000);
	offload();
}

static void *library_load(void *unused)
{
	CHECK(dlopen(scenario_library, RTLD_NOW));
	return unused;
}

static void constructor_offloads_during_first_use(void)
{
	pthread_t loader;

	CHECK(omp_get_num_devices() > omp_get_default_device());
	CHECK(!sem_init(&constructing, 0, 0));
	CHECK(!pthread_create(&loader, NULL, library_load, NULL));
	sem_wait(&constructing);
	offload();
	CHECK(!pthread_join(loader, NULL));
}

SCENARIOS(constructor_offloads_during_first_use)

#endif
