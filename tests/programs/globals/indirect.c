/* SPDX-License-Identifier: Apache-2.0 */
/* A host pointer to an `indirect` function, called in a region, reaches that device's version. */
#include "scenarios.h"

int origin = 1;
#pragma omp declare target to(origin)

int origin_read(void)
{
	return origin;
}

int origin_negate(void)
{
	return -origin;
}
#pragma omp declare target to(origin_read, origin_negate) indirect

static int call_on(int device, int (*callback)(void))
{
	int result = 0;

#pragma omp target device(device) map(from : result)
	result = callback();
	return result;
}

static void indirect_call_runs_device_version(void)
{
	origin = 2;
	CHECK(call_on(omp_get_default_device(), origin_read) == 1);
	CHECK(call_on(omp_get_default_device(), origin_negate) == -1);
	CHECK(call_on(omp_get_initial_device(), origin_read) == 2);
}

static void each_device_has_its_own_version(void)
{
	for (int d = 0; d < omp_get_num_devices(); d++) {
		origin = 10 + d;
#pragma omp target update device(d) to(origin)
	}
	origin = 0;
	for (int d = 0; d < omp_get_num_devices(); d++)
		CHECK(call_on(d, origin_read) == 10 + d);
}

SCENARIOS(indirect_call_runs_device_version, each_device_has_its_own_version)
