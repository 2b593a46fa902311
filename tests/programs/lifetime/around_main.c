/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Constructs work wherever program code runs: in constructors, in exit handlers, and in destructor
 * functions, which run after the program's images have been unregistered.
 *
 * STDERR: \Adestructor ran\n\Z
 */
#include "check.h"

int level = 5;
#pragma omp declare target to(level)

static int cell[1] = { 1 };

static void cell_multiply(int factor)
{
#pragma omp target
	cell[0] *= factor + level++ - 5;
}

static void offload_in_exit_handler(void)
{
	cell_multiply(3);
#pragma omp target update from(cell)
	CHECK(cell[0] == 2 * 3 * 5);
}

__attribute__((constructor)) static void offload_before_main(void)
{
	CHECK(atexit(offload_in_exit_handler) == 0);
#pragma omp target enter data map(to : cell)
	cell_multiply(2);
}

__attribute__((destructor)) static void offload_in_destructor_function(void)
{
	cell_multiply(4);
	CHECK(cell[0] == 2 * 3 * 5);
#pragma omp target exit data map(from : cell)
	CHECK(cell[0] == 2 * 3 * 5 * 7);
	CHECK_NOTHING_MAPPED();
	fputs("destructor ran\n", stderr);
}

int main(void)
{
	require_device();
	cell_multiply(2);
	CHECK(cell[0] == 1);
	return 0;
}
