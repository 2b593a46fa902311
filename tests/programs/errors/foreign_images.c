/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A program whose only image is for a processor that the machine lacks gets one warning and runs
 * on the host, or stops with the reason if offloading is mandatory.
 *
 * CLANG: 22
 * FLAGS: -O2 -fopenmp-extensions --offload-arch=gfx700 -nogpulib
 * DEVICE: no
 * RUN:
 * STDERR: \Aofframp: .*\n( .*\n)*\Z
 * STDERR: gfx700|(?i:amdg)
 * RUN:
 * ENV: OMP_TARGET_OFFLOAD=mandatory
 * FAILS: yes
 * STDERR: gfx700|(?i:amdg)
 * STDERR: (?i)mandatory
 * RUN:
 * ENV: OMP_TARGET_OFFLOAD=disabled
 */
#include "check.h"

int main(void)
{
	int cell = 0;

	require_offramp();
	for (int round = 0; round < 3; round++) {
#pragma omp target data map(to : cell)
#pragma omp target teams ompx_bare num_teams(1) thread_limit(1) map(to : cell)
		cell++;
	}
	CHECK(cell == 3 && omp_get_num_devices() == 0);
	return 0;
}
