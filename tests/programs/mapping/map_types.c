/* SPDX-License-Identifier: Apache-2.0 */
/* What each map type and modifier copies, and how it changes the reference count. */
#include "scenarios.h"

static int device_value(int *cell)
{
	int value = -1;

#pragma omp target map(present, alloc : cell[0 : 1]) map(from : value)
	value = *cell;
	return value;
}

static void each_type_copies_its_own_way(void)
{
	int in = 1, out = 2, both = 3, scratch = 4;

#pragma omp target map(to : in) map(from : out) map(tofrom : both) map(alloc : scratch)
	{
		scratch = 40;
		out = in + scratch;
		both *= 10;
		in = -1;
	}
	CHECK(in == 1 && out == 41 && both == 30 && scratch == 4);
}

static void only_first_and_last_user_copy(void)
{
	int cell = 1;

#pragma omp target enter data map(to : cell)
	cell = 2;
#pragma omp target enter data map(to : cell)
#pragma omp target map(tofrom : cell)
	cell += 10;
	CHECK(cell == 2);
#pragma omp target exit data map(from : cell)
	CHECK(cell == 2 && is_present(&cell));
#pragma omp target exit data map(from : cell)
	CHECK(cell == 11 && !is_present(&cell));
}

static void always_copies_present_data(void)
{
	int cell = 1;

#pragma omp target data map(to : cell)
	{
		cell = 2;
#pragma omp target map(always, to : cell)
		cell *= 10;
		CHECK(cell == 2);
#pragma omp target map(always, from : cell)
		cell++;
		CHECK(cell == 21);
		cell = 5;
#pragma omp target enter data map(always, alloc : cell)
#pragma omp target exit data map(always, from : cell)
		CHECK(cell == 21 && is_present(&cell));
	}
}

static void always_copies_only_its_section(void)
{
	int row[4] = { 1, 1, 1, 1 };

#pragma omp target data map(tofrom : row)
	{
		row[0] = row[1] = row[2] = row[3] = 2;
#pragma omp target map(always, tofrom : row[1 : 2])
		row[1] *= 10;
		CHECK(row[0] == 2 && row[1] == 20 && row[2] == 2 && row[3] == 2);
	}
	CHECK(row[0] == 1 && row[1] == 20 && row[2] == 2 && row[3] == 1);
}

static void release_and_delete_copy_nothing(void)
{
	int cell = 1;

	for (int i = 0; i < 3; i++) {
#pragma omp target enter data map(to : cell)
	}
	cell = 2;
#pragma omp target exit data map(release : cell)
	CHECK(device_value(&cell) == 1);
#pragma omp target exit data map(delete : cell)
	CHECK(cell == 2 && !is_present(&cell));
}

static void delete_inside_data_region_ends_the_mapping(void)
{
	int cell = 1;

#pragma omp target data map(tofrom : cell)
	{
#pragma omp target exit data map(delete : cell)
		CHECK(!is_present(&cell));
		cell = 2;
	}
	CHECK(cell == 2);
}

static void absent_data_is_ignored_on_the_way_out(void)
{
	int cell = 1;

#pragma omp target exit data map(from : cell)
#pragma omp target exit data map(always, from : cell)
#pragma omp target exit data map(delete : cell)
#pragma omp target update to(cell)
#pragma omp target update from(cell)
	CHECK(cell == 1);
}

/* A construct changes a count once, however many clauses name the storage. */
static void same_item_to_and_from(void)
{
	int cell = 100, *p = &cell;

#pragma omp target map(to : p[0 : 1]) map(from : p[0 : 1])
	p[0] += 1;
	CHECK(cell == 101);
#pragma omp target map(from : p[0 : 1]) map(to : p[0 : 1])
	p[0] += 1;
	CHECK(cell == 102);
#pragma omp target map(alloc : p[0 : 1]) map(tofrom : p[0 : 1])
	p[0] += 1;
	CHECK(cell == 103);
}

static void aliases_count_once(void)
{
	int row[4] = { 1, 2, 3, 4 }, *p = row, *q = row;

#pragma omp target enter data map(to : p[0 : 4], q[0 : 4])
#pragma omp target exit data map(release : row)
	CHECK(!is_present(row));

#pragma omp target enter data map(to : row)
#pragma omp target enter data map(to : row)
#pragma omp target exit data map(release : p[0 : 2], q[2 : 2])
	CHECK(is_present(row));
#pragma omp target exit data map(release : row)
}

static void sections_of_one_entry_all_copy_back(void)
{
	int row[6] = { 0 }, *p = row, *q = row;

#pragma omp target enter data map(to : row)
#pragma omp target
	for (int i = 0; i < 6; i++)
		row[i] = 1;
#pragma omp target exit data map(from : p[0 : 2], q[4 : 2])
	for (int i = 0; i < 6; i++)
		CHECK(row[i] == (i < 2 || i >= 4));
}

static void from_with_delete_copies_back(void)
{
	int cell = 1, *p = &cell, *q = &cell;

#pragma omp target enter data map(to : cell)
#pragma omp target enter data map(to : cell)
	cell = 2;
#pragma omp target exit data map(from : p[0 : 1]) map(delete : q[0 : 1])
	CHECK(cell == 1 && !is_present(&cell));
}

static void false_if_clause_stays_on_the_host(void)
{
	volatile int never = 0;
	int cell = 1;

#pragma omp target enter data if (never) map(to : cell)
	CHECK(!is_present(&cell));
#pragma omp target if (never) map(to : cell)
	cell = omp_is_initial_device() ? 2 : 3;
	CHECK(cell == 2);
}

static void defaultmap_sets_implicit_types(void)
{
	int scalar = 1, row[1] = { 1 };

#pragma omp target
	scalar = row[0] = 2;
	CHECK(scalar == 1 && row[0] == 2);
#pragma omp target defaultmap(tofrom : scalar) defaultmap(to : aggregate)
	scalar = row[0] = 3;
	CHECK(scalar == 3 && row[0] == 2);
}

static void devices_have_separate_tables(void)
{
	int devices = omp_get_num_devices(), cell;

	for (int d = 0; d < devices; d++) {
		cell = d;
		CHECK(!omp_target_is_present(&cell, d));
#pragma omp target enter data device(d) map(to : cell)
	}
	for (int d = 0; d < devices; d++) {
#pragma omp target exit data device(d) map(from : cell)
		CHECK(cell == d);
	}
}

static void read_only_data_is_never_written(void)
{
	static const int primes[] = { 2, 3, 5, 7 };
	const int *p = primes;
	int sum = 0;

#pragma omp target map(to : p[0 : 4]) map(tofrom : sum)
	sum = p[0] + p[3];
	CHECK(sum == 9);
}

SCENARIOS(each_type_copies_its_own_way, only_first_and_last_user_copy, always_copies_present_data,
	  always_copies_only_its_section, release_and_delete_copy_nothing,
	  delete_inside_data_region_ends_the_mapping, absent_data_is_ignored_on_the_way_out,
	  same_item_to_and_from, aliases_count_once, sections_of_one_entry_all_copy_back,
	  from_with_delete_copies_back, false_if_clause_stays_on_the_host,
	  defaultmap_sets_implicit_types, devices_have_separate_tables,
	  read_only_data_is_never_written)
