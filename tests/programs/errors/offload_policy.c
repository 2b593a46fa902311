/* SPDX-License-Identifier: Apache-2.0 */
/*
 * OMP_TARGET_OFFLOAD, in any letter case. This program has no debug information, so an error must
 * say how to get names.
 *
 * RUN: offloads
 * ENV: OMP_TARGET_OFFLOAD=MANDATORY
 * RUN: offloads
 * ENV: OMP_TARGET_OFFLOAD=default
 * RUN: disabled
 * ENV: OMP_TARGET_OFFLOAD=Disabled
 * DEVICE: no
 * RUN: errs
 * ENV: OMP_TARGET_OFFLOAD=mandatory
 * FAILS: yes
 * STDERR: -g\b
 * RUN: errs
 * ENV: OMP_TARGET_OFFLOAD=default
 * FAILS: yes
 * STDERR: offramp:
 */
#include "check.h"

/* Even mandatory offloading allows the host's own device number. */
static void host_device_number_runs_on_the_host(void)
{
	int host = omp_get_initial_device(), on_host = 0;

	CHECK(host == omp_get_num_devices());
#pragma omp target enter data device(host) map(to : on_host)
#pragma omp target device(host) map(to : on_host)
	on_host = omp_is_initial_device();
#pragma omp target update device(host) from(on_host)
#pragma omp target exit data device(host) map(delete : on_host)
	CHECK(on_host && omp_get_mapped_ptr(&on_host, host) == &on_host);
}

static void everything_stays_on_the_host(void)
{
	int cell = 1, *p = &cell, *memory = omp_target_alloc(sizeof(int), omp_get_default_device());

	CHECK(omp_get_num_devices() == 0 && memory);
#pragma omp target data map(to : cell) use_device_ptr(p)
	{
		CHECK(p == &cell);
#pragma omp target map(to : cell) is_device_ptr(memory)
		*memory = ++cell;
	}
	CHECK(cell == 2 && *memory == 2);
	omp_target_free(memory, omp_get_default_device());
}

static void extend_a_mapping(void)
{
	int row[8] = { 0 };

#pragma omp target data map(tofrom : row[0 : 4])
#pragma omp target map(tofrom : row[0 : 8])
	row[0] = 1;
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	require_offramp();
	host_device_number_runs_on_the_host();
	if (!strcmp(argv[1], "disabled"))
		everything_stays_on_the_host();
	else
		require_device();
	if (!strcmp(argv[1], "errs"))
		extend_a_mapping();
	return 0;
}
