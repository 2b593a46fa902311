/* SPDX-License-Identifier: Apache-2.0 */
/* Under unified shared memory data stays where it is, unless `close` asks for a copy. */
#pragma omp requires unified_shared_memory

#include "scenarios.h"

int level = 5;
#pragma omp declare target to(level)
int linked[4];
#pragma omp declare target link(linked)

struct series {
	int count;
	int *samples;
};
#pragma omp declare mapper(deep : struct series s) map(s, s.samples[0 : s.count])

static void shared_memory_mapped_data_is_present(void)
{
	int row[4] = { 0 }, *p = row;

#pragma omp target
	p[0] = 1;
	CHECK(row[0] == 1);
#pragma omp target enter data map(to : p[0 : 4])
	CHECK(is_present(p) && omp_get_mapped_ptr(p, omp_get_default_device()) == p);
#pragma omp target map(present, to : p[0 : 4])
	p[1] = 2;
	CHECK(row[1] == 2);
#pragma omp target exit data map(from : p[0 : 4])
	CHECK(row[1] == 2);
}

static void shared_memory_global_is_present(void)
{
	level = 6;
#pragma omp target update to(level)
#pragma omp target
	linked[1] = ++level;
#pragma omp target update from(level)
	CHECK(level == 7 && linked[1] == 7 && is_present(&level));
}

static void overlapping_maps_are_no_error(void)
{
	int row[8] = { 0 };

#pragma omp target data map(tofrom : row[2 : 2])
#pragma omp target data map(tofrom : row[3 : 4])
#pragma omp target map(tofrom : row)
	row[0] = row[7] = 1;
	CHECK(row[0] == 1 && row[7] == 1);
}

static void host_pointers_work_at_any_depth(void)
{
	int samples[2] = { 1, 2 };
	struct series s = { 2, samples };

#pragma omp target map(to : s)
	s.samples[0] = 10;
#pragma omp target map(mapper(deep), tofrom : s)
	s.samples[1] += s.samples[0];
	CHECK(samples[1] == 12 && s.samples == samples);
	CHECK(OFFRAMP_FUNCTION(omp_target_is_accessible)(samples, sizeof(samples),
							 omp_get_default_device()));
}

static void shared_memory_close_inside_mapping(void)
{
	int row[4] = { 1, 2, 3, 4 };

#pragma omp target data map(tofrom : row)
	{
#pragma omp target map(close, alloc : row)
		row[2] = 30;
	}
	CHECK(row[2] == 30 && row[3] == 4);
}

static void shared_memory_close_use_device_ptr(void)
{
	int row[4] = { 1 }, *a = row, *seen = NULL, *in_kernel = NULL;

#pragma omp target data map(tofrom : a[ : 4]) use_device_ptr(a)
	CHECK(a == row);
#pragma omp target data map(close, tofrom : a[ : 4]) use_device_ptr(a)
	CHECK(a && a != row);

#pragma omp target enter data map(close, to : a[ : 4])
#pragma omp target data use_device_ptr(a)
	seen = a;
#pragma omp target map(from : in_kernel)
	{
		in_kernel = a;
		a[0] = 2;
	}
	CHECK(in_kernel != row && in_kernel == seen && row[0] == 1);
#pragma omp target exit data map(from : a[ : 4])
	CHECK(a == row && row[0] == 2 && !is_present(a));
}

static void close_copy_takes_updates(void)
{
	int row[2] = { 1, 1 };

#pragma omp target data map(close, to : row)
	{
		row[0] = 5;
#pragma omp target update to(row[0 : 1])
#pragma omp target map(tofrom : row)
		row[1] += row[0];
		CHECK(row[1] == 1);
#pragma omp target update from(row[1 : 1])
		CHECK(row[1] == 6);
	}
}

static void close_and_plain_maps_alternate(void)
{
	int row[1] = { 0 };

	for (int round = 1; round <= 3; round++) {
#pragma omp target map(close, to : row)
		row[0] = -1;
#pragma omp target map(to : row)
		row[0]++;
		CHECK(row[0] == round);
	}
}

static void close_struct_is_attached(void)
{
	int samples[2] = { 1, 2 };
	struct series s = { 2, samples };

#pragma omp target data map(close, tofrom : s, s.samples[0 : 2])
	{
#pragma omp target
		s.samples[0] = ++s.count;
		CHECK(s.count == 2 && samples[0] == 1);
	}
	CHECK(s.count == 3 && samples[0] == 3 && s.samples == samples);
}

/* The kernel reaches the buffer through the host's own struct, so a copy would lose the write. */
static void close_pointee_of_shared_struct_loses_nothing(void)
{
	int samples[2] = { 1, 2 };
	struct series s = { 2, samples };

#pragma omp target data map(tofrom : s)
#pragma omp target data map(close, tofrom : s.samples[0 : 2])
	{
		CHECK(s.samples == samples);
#pragma omp target
		s.samples[0] = 9;
	}
	CHECK(samples[0] == 9 && s.samples == samples);
}

static void close_on_one_member(void)
{
	struct {
		int first, second;
	} s = { 1, 2 };

#pragma omp target map(close, tofrom : s.first) map(tofrom : s.second)
	s.second += ++s.first;
	CHECK(s.first == 2 && s.second == 4);
}

SCENARIOS(shared_memory_mapped_data_is_present, shared_memory_global_is_present,
	  overlapping_maps_are_no_error, host_pointers_work_at_any_depth,
	  shared_memory_close_inside_mapping, shared_memory_close_use_device_ptr,
	  close_copy_takes_updates, close_and_plain_maps_alternate, close_struct_is_attached,
	  close_pointee_of_shared_struct_loses_nothing, close_on_one_member)
