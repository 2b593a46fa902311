/* SPDX-License-Identifier: Apache-2.0 */
/* An update of a section or an inner block moves exactly the named elements. */
#include "scenarios.h"

enum {
	N = 6
};

static bool within(int index, int start, int count)
{
	return index >= start && index < start + count;
}

static void contiguous_section(void)
{
	int row[N] = { 0 };

#pragma omp target data map(tofrom : row)
	{
		for (int i = 0; i < N; i++)
			row[i] = 1;
#pragma omp target update to(row[2 : 3])
#pragma omp target update to(row[0 : 0])
	}
	for (int i = 0; i < N; i++)
		CHECK(row[i] == within(i, 2, 3));
}

static void strided_update_of_block(void)
{
	int block[N][N][N] = { 0 };

#pragma omp target data map(to : block)
	{
#pragma omp target
		for (int i = 0; i < N * N * N; i++)
			block[i / N / N][i / N % N][i % N] = 1;
#pragma omp target update from(block[1 : 2][2 : 3][1 : 4])
	}
	for (int i = 0; i < N; i++)
		for (int j = 0; j < N; j++)
			for (int k = 0; k < N; k++)
				CHECK(block[i][j][k] ==
				      (within(i, 1, 2) && within(j, 2, 3) && within(k, 1, 4)));
}

static void block_of_bytes_to_the_device(void)
{
	char grid[N][N] = { 0 };

#pragma omp target data map(tofrom : grid)
	{
		memset(grid, 1, sizeof(grid));
#pragma omp target update to(grid[3 : 2][1 : 3])
	}
	for (int i = 0; i < N * N; i++)
		CHECK(grid[i / N][i % N] == (within(i / N, 3, 2) && within(i % N, 1, 3)));
}

static void column_of_partly_mapped_matrix(void)
{
	double grid[N][N] = { 0 };

#pragma omp target data map(tofrom : grid[2 : 3][0 : N])
	{
		for (int i = 0; i < N * N; i++)
			grid[i / N][i % N] = 1;
#pragma omp target update to(grid[2 : 3][4 : 1])
	}
	for (int i = 0; i < N * N; i++)
		CHECK(grid[i / N][i % N] == (!within(i / N, 2, 3) || i % N == 4));
}

static void block_of_absent_data_is_ignored(void)
{
	int grid[N][N] = { [1][1] = 5 };

#pragma omp target update from(grid[1 : 2][1 : 2])
	CHECK(grid[1][1] == 5);
}

static void block_goes_around_attached_pointers(void)
{
	struct cell {
		int *value, seen;
	} grid[2][2] = { 0 }, *cell = &grid[1][1];
	int value[1] = { 7 };

	cell->value = value;
#pragma omp target data map(to : grid)
#pragma omp target data map(to : cell->value[0 : 1])
	{
		value[0] = 0;
#pragma omp target update to(grid[0 : 2][1 : 1])
#pragma omp target
		cell->seen = *cell->value;
#pragma omp target update from(grid[0 : 2][1 : 1])
	}
	CHECK(cell->seen == 7 && cell->value == value);
}

SCENARIOS(contiguous_section, strided_update_of_block, block_of_bytes_to_the_device,
	  column_of_partly_mapped_matrix, block_of_absent_data_is_ignored,
	  block_goes_around_attached_pointers)
