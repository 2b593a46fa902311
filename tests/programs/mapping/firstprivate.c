/* SPDX-License-Identifier: Apache-2.0 */
/* Values and private copies reach a kernel whole, aligned, and outside the mapping table. */
#include "scenarios.h"

static void scalars_of_every_kind(void)
{
	signed char tiny = -3;
	short small = -300;
	float single = 1.5F;
	double wide = -2.25;
	long double widest = 1e100L;
	double _Complex pair = __builtin_complex(3.0, 4.0);
	bool right = false;

#pragma omp target map(from : right)
	right = tiny == -3 && small == -300 && single == 1.5F && wide == -2.25 &&
		widest == 1e100L && __imag__ pair == 4;
	CHECK(right);
}

static void firstprivate_keeps_alignment(void)
{
	char before[3] = { 1, 2, 3 }, after[5] = { 4, 5, 6, 7, 8 };
	struct {
		_Alignas(64) double lanes[8];
	} line = { { 1.5, [7] = 2.5 } };
	_Alignas(4096) char page[4096] = { [4095] = 5 };
	long plain[2] = { 10, 20 };
	uintptr_t at[3] = { 1, 1, 1 };
	double sum = 0;

#pragma omp target firstprivate(before, line, after, page, plain) map(from : at, sum)
	{
		sum = before[2] + line.lanes[0] + line.lanes[7] + after[4] + page[4095] + plain[1];
		at[0] = (uintptr_t)plain;
		at[1] = (uintptr_t)&line;
		at[2] = (uintptr_t)page;
	}
	CHECK(sum == 40);
	CHECK(at[0] % _Alignof(long) == 0 && at[1] % 64 == 0 && at[2] % 4096 == 0);
}

static void private_copy_ignores_the_mapping(void)
{
	int row[4] = { 1 }, seen = 0;

#pragma omp target data map(tofrom : row)
	{
		row[0] = 2;
#pragma omp target firstprivate(row) map(from : seen)
		seen = row[0]++;
		CHECK(seen == 2 && row[0] == 2);
	}
	CHECK(row[0] == 1);
}

static void large_private_copies_are_freed(void)
{
	enum {
		N = 1 << 16
	};
	static int table[N];
	int device = omp_get_default_device(), seen = 0;
	uint64_t before = bytes_in_use(device);

	for (int round = 1; round <= 20; round++) {
		table[N - 1] = round;
#pragma omp target firstprivate(table) map(from : seen)
		seen = table[N - 1]--;
		CHECK(seen == round && table[N - 1] == round);
	}
	CHECK(bytes_in_use(device) == before);
}

static void variable_length_array(void)
{
	for (int length = 1; length < 3000; length *= 3) {
		int row[length], seen = 0;

		memset(row, 0, sizeof(row));
		row[length - 1] = length;
#pragma omp target firstprivate(row) map(from : seen)
		seen = row[length - 1];
		CHECK(seen == length);
	}
}

#define TEN(each, p)                                                                            \
	each(p##0) each(p##1) each(p##2) each(p##3) each(p##4) each(p##5) each(p##6) each(p##7) \
		each(p##8) each(p##9)
#define FORTY(each) TEN(each, 1) TEN(each, 2) TEN(each, 3) TEN(each, 4)
#define DECLARE(n) long value##n = (n), cell##n[1] = { 0 };
#define STORE(n) cell##n[0] = value##n;
#define VERIFY(n) CHECK(cell##n[0] == (n));

static void eighty_arguments(void)
{
	FORTY(DECLARE);
#pragma omp target
	{
		FORTY(STORE);
	}
	FORTY(VERIFY);
}

SCENARIOS(scalars_of_every_kind, firstprivate_keeps_alignment, private_copy_ignores_the_mapping,
	  large_private_copies_are_freed, variable_length_array, eighty_arguments)
