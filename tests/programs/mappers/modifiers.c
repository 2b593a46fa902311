/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A mapper's items inherit the clause's type and modifiers, and are all released.
 *
 * FLAGS: -fopenmp-version=52
 */
#include "scenarios.h"
#include "series.h"

#pragma omp declare mapper(by_member : struct series s) \
	map(s.count, s.samples, s.samples[0 : s.count])
#pragma omp declare mapper(resident : struct series s) \
	map(present, tofrom : s, s.samples[0 : s.count])
#pragma omp declare mapper(input : struct series s) map(tofrom : s.count, s.total) \
	map(to : s.samples[0 : s.count])

static void mapper_copies_struct_members_back(void)
{
	int samples[2] = { 1, 2 };
	struct series s = { 2, 0, samples };

	for (int round = 1; round <= 3; round++) {
		s.total = 100 * round;
#pragma omp target map(tofrom : s)
		s.total += s.samples[0] + s.samples[1];
		CHECK(s.total == 100 * round + 3 && s.samples == samples);
	}
}

static void mapper_applies_to_implicit_maps(void)
{
	int samples[2] = { 1, 2 };
	struct series s = { 2, 0, samples };

#pragma omp target
	s.total = (s.samples != NULL) + s.samples[1]++;
	CHECK(s.total == 3 && samples[1] == 3);
}

static void mapper_releases_struct(void)
{
	int samples[6] = { 0 };
	struct series s = { 0, 0, samples };

	for (int count = 3; count <= 6; count += 3) {
		s.count = count;
#pragma omp target map(mapper(by_member), tofrom : s)
		s.samples[s.count - 1] = s.count;
		CHECK(samples[count - 1] == count);
		CHECK(!is_present(samples) && !is_present(&s.samples));
	}
}

static void types_of_clause_and_mapper_combine(void)
{
	int samples[1] = { 1 };
	struct series s = { 1, 0, samples };

#pragma omp target map(to : s)
	s.total = ++s.samples[0];
	CHECK(s.total == 0 && samples[0] == 1);
#pragma omp target map(mapper(input), tofrom : s)
	s.total = ++s.samples[0];
	CHECK(s.total == 2 && samples[0] == 1);
}

static void mapper_counts_once(void)
{
	int samples[1] = { 1 };
	struct series s = { 1, 5, samples };

#pragma omp target enter data map(to : s)
#pragma omp target enter data map(to : s)
	s.total = samples[0] = 0;
#pragma omp target exit data map(from : s)
	CHECK(s.total == 0 && samples[0] == 0 && is_present(&s) && is_present(samples));
#pragma omp target exit data map(from : s)
	CHECK(s.total == 5 && samples[0] == 1);
}

static void mapper_inherits_always(void)
{
	int samples[2] = { 1, 0 };
	struct series s = { 2, 0, samples };

#pragma omp target data map(to : s)
	{
		samples[0] = 20;
		s.total = 1;
#pragma omp target map(always, tofrom : s)
		s.samples[1] = s.samples[0] + s.total++;
		CHECK(samples[1] == 21 && s.total == 2 && s.samples == samples);
	}
}

static void mapper_inherits_delete(void)
{
	int samples[2] = { 0 };
	struct series s = { 2, 0, samples };

#pragma omp target enter data map(to : s)
#pragma omp target enter data map(to : s)
#pragma omp target exit data map(delete : s)
	CHECK(!is_present(samples) && !is_present(&s));
}

static void present_modifier_in_mapper(void)
{
	int samples[4] = { 0 };
	struct series s = { 4, 0, samples };

#pragma omp target data map(tofrom : s)
	{
#pragma omp target map(mapper(resident), tofrom : s)
		s.samples[3] = 8;
#pragma omp target map(present, tofrom : s)
		s.samples[3]++;
		CHECK(samples[3] == 0);
	}
	CHECK(samples[3] == 9);
}

static void mapper_applies_to_update(void)
{
	int samples[2] = { 1, 1 };
	struct series s = { 2, 0, samples };

#pragma omp target data map(to : s)
	{
		samples[1] = 4;
		s.total = 10;
#pragma omp target update to(s)
#pragma omp target map(alloc : s)
		s.samples[0] = s.total += s.samples[1];
		CHECK(samples[0] == 1);
#pragma omp target update from(present : s)
		CHECK(samples[0] == 14 && s.total == 14 && s.samples == samples);
	}
}

static void empty_and_null_buffers(void)
{
	struct series s = { 0, 0, NULL };

#pragma omp target map(tofrom : s)
	s.total = s.samples ? 1 : 2;
	CHECK(s.total == 2 && !s.samples);
}

SCENARIOS(mapper_copies_struct_members_back, mapper_applies_to_implicit_maps,
	  mapper_releases_struct, types_of_clause_and_mapper_combine, mapper_counts_once,
	  mapper_inherits_always, mapper_inherits_delete, present_modifier_in_mapper,
	  mapper_applies_to_update, empty_and_null_buffers)
