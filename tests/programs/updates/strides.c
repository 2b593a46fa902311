/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A section [lower:count:stride] names the elements lower + k * stride. Before version 22, clang
 * drops the stride of a one-dimensional section.
 *
 * CLANG: 22
 */
#include "scenarios.h"

enum {
	N = 24
};

static void strided_update_with_offset(void)
{
	int row[N] = { 0 };

#pragma omp target data map(to : row)
	{
#pragma omp target
		for (int i = 0; i < N; i++)
			row[i] = 1;
#pragma omp target update from(row[1 : 4 : 3])
	}
	for (int i = 0; i < N; i++)
		CHECK(row[i] == (i % 3 == 1 && i <= 10));
}

static void strided_bytes_to_the_device(void)
{
	char row[N] = { 0 };

#pragma omp target data map(tofrom : row)
	{
		memset(row, 1, sizeof(row));
#pragma omp target update to(row[3 : 5 : 4])
	}
	for (int i = 0; i < N; i++)
		CHECK(row[i] == (i % 4 == 3 && i < 20));
}

static void strided_update_through_member_pointer(void)
{
	int samples[N] = { 0 };
	struct {
		long count;
		int *samples;
	} s = { N, samples };

#pragma omp target data map(to : s, s.samples[0 : N])
	{
#pragma omp target
		for (int i = 0; i < N; i++)
			s.samples[i] = 1;
#pragma omp target update from(s.samples[0 : N / 2 : 2])
	}
	for (int i = 0; i < N; i++)
		CHECK(samples[i] == (i % 2 == 0));
}

static void two_strided_sections_in_one_update(void)
{
	double even[N] = { 0 }, *odd = calloc(N, sizeof(*odd));

#pragma omp target data map(tofrom : even, odd[0 : N])
	{
		for (int i = 0; i < N; i++)
			even[i] = odd[i] = 1;
#pragma omp target update to(even[0 : N / 2 : 2], odd[1 : N / 2 : 2])
	}
	for (int i = 0; i < N; i++)
		CHECK(even[i] == (i % 2 == 0) && odd[i] == i % 2);
	free(odd);
}

SCENARIOS(strided_update_with_offset, strided_bytes_to_the_device,
	  strided_update_through_member_pointer, two_strided_sections_in_one_update)
