/* SPDX-License-Identifier: Apache-2.0 */
/*
 * How a host pointer finds its device storage: in regions, and in use_device_ptr and its relatives.
 * A pointer matches an item's extended range, which reaches from its base address to its storage.
 */
#include "scenarios.h"

static int *translated(int *p)
{
	int *inside = NULL;

#pragma omp target map(from : inside)
	inside = p;
	return inside;
}

static int *mapped(int *p)
{
	return omp_get_mapped_ptr(p, omp_get_default_device());
}

static void pointer_into_mapped_storage(void)
{
	int row[8] = { 0 };

#pragma omp target data map(to : row[0 : 4])
	{
		CHECK(translated(row) == mapped(row) && mapped(row) != row);
		CHECK(translated(row + 3) == mapped(row) + 3);
		CHECK(translated(row + 4) == row + 4);
	}
	CHECK(translated(row) == row && translated(NULL) == NULL);
}

static void pointer_matches_base_past_other_mapping(void)
{
	int *base = calloc(100, sizeof(*base)), *middle = base + 40;

#pragma omp target enter data map(to : base[80 : 10])
#pragma omp target enter data map(to : middle[0 : 10])
#pragma omp target
	base[85] = 7;
	CHECK(base[85] == 0);
	CHECK(translated(base + 60) == mapped(base + 80) - 20);
	CHECK(translated(middle) == mapped(middle));
#pragma omp target exit data map(release : middle[0 : 10])
#pragma omp target exit data map(from : base[80 : 10])
	CHECK(base[85] == 7);
	free(base);
}

static void pointer_matches_base_above_the_storage(void)
{
	int row[100] = { 0 }, *end = row + 90;

#pragma omp target data map(tofrom : end[-50 : 10])
	{
#pragma omp target
		end[-45] = 7;
		CHECK(row[45] == 0);
	}
	CHECK(row[45] == 7);
}

static void extended_range_ends_with_the_mapping(void)
{
	int row[100] = { 0 }, *base = row, *section = row + 80;

#pragma omp target data map(to : base[80 : 10])
	CHECK(translated(base) != base);
	CHECK(translated(base) == base);
#pragma omp target data map(to : section[0 : 10])
	CHECK(translated(base) == base);
#pragma omp target data map(to : base[80 : 10])
	CHECK(translated(base) != base);
}

static void use_device_ptr_gives_the_device_address(void)
{
	int row[8] = { 0 }, *p = row, *inside = NULL;

#pragma omp target data map(tofrom : p[2 : 4]) use_device_ptr(p)
	{
		inside = p;
		CHECK(inside + 2 == mapped(row + 2));
#pragma omp target is_device_ptr(inside)
		inside[3] = 9;
	}
	CHECK(p == row && row[3] == 9);
}

static void use_device_ptr_alone_changes_no_count(void)
{
	int row[4] = { 0 }, *p = row;

#pragma omp target enter data map(to : row)
#pragma omp target data use_device_ptr(p)
	CHECK(p == mapped(row));
	CHECK(is_present(row));
#pragma omp target exit data map(release : row)
	CHECK(!is_present(row));
}

static void use_device_ptr_keeps_unmapped_value(void)
{
	int device = omp_get_default_device();
	int *p = omp_target_alloc(16, device), *original = p, *inside = NULL;

#pragma omp target data use_device_ptr(p)
	inside = p;
	CHECK(inside == original);
	omp_target_free(p, device);
}

static void use_device_addr_names_the_device_copy(void)
{
	int cell = 1, row[4] = { 0 }, *host_cell = &cell, *host_row = row;

#pragma omp target data map(tofrom : cell, row) use_device_addr(cell, row)
	{
		CHECK(&cell == mapped(host_cell) && row == mapped(host_row));
#pragma omp target has_device_addr(row)
		row[2] = 5;
		CHECK(host_row[2] == 0);
	}
	CHECK(row[2] == 5);
}

static void use_device_ptr_on_each_device(void)
{
	int row[4] = { 0 }, *p = row;

	for (int d = 0; d < omp_get_num_devices(); d++) {
#pragma omp target data device(d) map(to : p[0 : 4]) use_device_ptr(p)
		CHECK(p == omp_get_mapped_ptr(row, d));
	}
}

SCENARIOS(pointer_into_mapped_storage, pointer_matches_base_past_other_mapping,
	  pointer_matches_base_above_the_storage, extended_range_ends_with_the_mapping,
	  use_device_ptr_gives_the_device_address, use_device_ptr_alone_changes_no_count,
	  use_device_ptr_keeps_unmapped_value, use_device_addr_names_the_device_copy,
	  use_device_ptr_on_each_device)
