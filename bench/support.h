/* SPDX-License-Identifier: Apache-2.0 */
/* Memory and random numbers for the benchmarks. */
#ifndef BENCH_SUPPORT_H
#define BENCH_SUPPORT_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Zeroed and so touched, on cache lines of its own. Exits if there is no memory. */
static inline void *lines_alloc(size_t size)
{
	size_t rounded = (size + 63) & ~(size_t)63;
	void *block = aligned_alloc(64, rounded);

	if (!block) {
		fprintf(stderr, "out of memory for %zu bytes\n", size);
		exit(1);
	}
	return memset(block, 0, rounded);
}

/* The next number below `bound`, which is at most 2^32. */
static inline size_t random_below(uint64_t *state, size_t bound)
{
	*state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (*state >> 32) * bound >> 32;
}

/* A figure of /proc/self/status, such as "VmRSS", in bytes. Exits if it is not there. */
static inline double status_bytes(const char *field)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];

	while (status && fgets(line, sizeof(line), status)) {
		if (!strncmp(line, field, strlen(field))) {
			fclose(status);
			return 1024 * strtod(line + strlen(field) + 1, NULL);
		}
	}
	fprintf(stderr, "cannot read %s from /proc/self/status\n", field);
	exit(1);
}

#endif
