/* SPDX-License-Identifier: Apache-2.0 */
#ifndef OFFRAMP_TESTS_SERIES_H
#define OFFRAMP_TESTS_SERIES_H

struct series {
	int count, total;
	int *samples;
};
#pragma omp declare mapper(struct series s) map(s, s.samples[0 : s.count])

#endif
