/* SPDX-License-Identifier: Apache-2.0 */
#include <unistd.h>

#include "../cbench/cbench.h"
#include "patterns.h"
#include "regions.h"

#define LEAST_MAX_THREADS 16

int main(int argc, char **argv)
{
	int cores = (int)sysconf(_SC_NPROCESSORS_ONLN);
	int max_threads = cores > LEAST_MAX_THREADS ? cores : LEAST_MAX_THREADS;

	device_require();
	/* Those that use OpenMP teams come last, since a team's threads spin on after its end. */
	bulk_register();
	walkers_register(max_threads);
	throughput_register(max_threads);
	return cbench_main(argc, argv);
}
