/* SPDX-License-Identifier: Apache-2.0 */
/* Only the named part of an array gets device storage, with the alignment of the original. */
#include "scenarios.h"

static void presence_of_section_only(void)
{
	int device = omp_get_default_device(), row[64] = { 0 };

#pragma omp target data map(to : row[20 : 10])
	for (int i = 0; i < 64; i++) {
		bool inside = i >= 20 && i < 30;

		CHECK(is_present(&row[i]) == inside);
		CHECK((omp_get_mapped_ptr(&row[i], device) != NULL) == inside);
	}
}

static void adjacent_sections_are_separate(void)
{
	char bytes[3] = { 1, 2, 3 };

	for (int i = 0; i < 3; i++) {
#pragma omp target enter data map(to : bytes[i : 1])
	}
	memset(bytes, 0, sizeof(bytes));
#pragma omp target exit data map(from : bytes[1 : 1])
	CHECK(bytes[0] == 0 && bytes[1] == 2 && bytes[2] == 0);
	CHECK(is_present(&bytes[0]) && !is_present(&bytes[1]) && is_present(&bytes[2]));
#pragma omp target exit data map(from : bytes[0 : 1])
#pragma omp target exit data map(from : bytes[2 : 1])
	CHECK(bytes[0] == 1 && bytes[2] == 3);
}

static void inner_section_counts_for_the_whole(void)
{
	int row[8] = { 0 };

#pragma omp target enter data map(to : row)
#pragma omp target enter data map(to : row[2 : 2])
#pragma omp target exit data map(release : row)
	CHECK(is_present(&row[7]));
#pragma omp target exit data map(release : row[5 : 1])
	CHECK(!is_present(row));
}

static void empty_section_allocates_nothing(void)
{
	volatile int none = 0;
	int row[4] = { 0 }, *p = row, *null = NULL, length = none;
	bool stays_null = false;

#pragma omp target data map(tofrom : p[0 : length])
	CHECK(!is_present(row));
#pragma omp target map(tofrom : null[0 : length]) map(from : stays_null)
	stays_null = !null;
	CHECK(stays_null);
}

static void implicit_map_of_partly_present_array(void)
{
	static const int starts[] = { 0, 20, 54 };

	for (int k = 0; k < LENGTH(starts); k++) {
		int row[64] = { 0 }, start = starts[k];

		row[start + 5] = 3;
#pragma omp target data map(tofrom : row[start : 10])
		{
#pragma omp target
			row[start + 5] *= 2;
			CHECK(row[start + 5] == 3);
		}
		CHECK(row[start + 5] == 6);
	}
}

/*
 * OpenMP does not allow this, but programs that touch only the lowest part run on LLVM's library.
 */
static void implicit_map_over_two_parts_uses_the_lowest(void)
{
	int row[8] = { 0 };

#pragma omp target data map(tofrom : row[0 : 4])
#pragma omp target data map(tofrom : row[6 : 2])
#pragma omp target
	row[1] = 1;
	CHECK(row[1] == 1);
}

static void rows_of_a_matrix(void)
{
	int grid[4][3] = { { 0 } };

#pragma omp target map(from : grid[1 : 2][0 : 3])
	for (int i = 3; i < 9; i++)
		grid[i / 3][i % 3] = i;
	for (int i = 0; i < 12; i++)
		CHECK(grid[i / 3][i % 3] == (i >= 3 && i < 9 ? i : 0));
}

static void mapped_object_keeps_alignment(void)
{
	for (size_t align = 8; align <= 4096; align *= 2) {
		char *block = aligned_alloc(2 * align, 16 * align);

		for (size_t k = 1; k < 16; k += 2) {
			char *object = block + k * align;
			uintptr_t address = 1;

#pragma omp target map(to : object[0 : align]) map(from : address)
			address = (uintptr_t)object;
			CHECK(address % align == 0);
		}
		free(block);
	}
}

static void member_section_keeps_alignment(void)
{
	static struct {
		int skipped, first;
		_Alignas(256) double lanes[4];
	} record;
	uintptr_t address = 1;

#pragma omp target map(to : record.first, record.lanes) map(from : address)
	address = (uintptr_t)record.lanes + record.first;
	CHECK(address % 256 == 0);
}

static void many_live_entries(void)
{
	enum {
		COUNT = 20000,
		STEP = 7919
	};
	static int cells[COUNT];

	for (int k = 0, i = 0; k < COUNT; k++, i = (i + STEP) % COUNT) {
		cells[i] = i;
#pragma omp target enter data map(to : cells[i : 1])
		cells[i] = -1;
	}
	CHECK(runs_on_llvm() || mappings_on_all_devices() == COUNT);
	for (int i = 0; i < COUNT; i++) {
#pragma omp target exit data map(from : cells[i : 1])
		CHECK(cells[i] == i);
	}
}

static void implicit_array_around_a_section_of_the_same_construct(void)
{
	int cells[8] = { 1, 2, 3, 4, 5, 6, 7, 8 }, *part = cells + 3;

	/* The second time, the section's own entry is dormant and would suit it. */
	for (int round = 0; round < 2; round++) {
		int sum = 0;

#pragma omp target map(to : part[0 : 2]) map(from : sum)
		{
			sum = part[0];
			for (int i = 0; i < 8; i++)
				sum += cells[i];
			cells[7]++;
		}
		CHECK(sum == 40 + round && cells[7] == 9 + round);
#pragma omp target data map(to : part[0 : 2])
		CHECK(!is_present(cells));
	}
}

static void implicit_array_inside_a_section_of_the_same_construct(void)
{
	static int cells[4];
	/* As when a caller's section holds what a Fortran callee knows as a whole array. */
	int *around = (int *)((uintptr_t)cells - sizeof(int));

#pragma omp target map(alloc : around[0 : 6])
	{
		cells[0] = 3;
		cells[1] = around[1];
	}
	CHECK(cells[1] == 3);
}

SCENARIOS(presence_of_section_only, adjacent_sections_are_separate,
	  inner_section_counts_for_the_whole, empty_section_allocates_nothing,
	  implicit_map_of_partly_present_array, implicit_map_over_two_parts_uses_the_lowest,
	  rows_of_a_matrix, mapped_object_keeps_alignment, member_section_keeps_alignment,
	  many_live_entries, implicit_array_around_a_section_of_the_same_construct,
	  implicit_array_inside_a_section_of_the_same_construct)
