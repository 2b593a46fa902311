/* SPDX-License-Identifier: Apache-2.0 */
/* Usage: workloads NAME SIZE. Whatever runs inside measure() is counted by growth.py. */
#include "check.h"

enum {
	REPEATS = 200
};

struct cell {
	int id;
	int *value;
};
#pragma omp declare mapper(deep : struct cell c) map(c, c.value[0 : 1])

static struct cell *cells;
static int *values, size;

__attribute__((noinline)) void measure(void (*work)(void))
{
	work();
	__asm__ volatile("");
}

static void map_through_mapper(void)
{
	struct cell *all = cells;

#pragma omp target map(mapper(deep), tofrom : all[0 : size])
	++*all[size - 1].value;
	CHECK(values[size - 1] == 1);
}

static void attach_every_element(void)
{
	struct cell *all = cells;

#pragma omp target enter data map(to : all[0 : size])
	for (int k = 0; k < size; k++) {
		struct cell *cell = &all[k * 7919L % size];

#pragma omp target enter data map(to : cell->value[0 : 1])
	}
}

static void update_a_few_elements(void)
{
	for (int k = 0; k < REPEATS; k++) {
		struct cell *cell = &cells[k * 7919L % size];

		cell->id = 1;
#pragma omp target update from(cell[0 : 1])
		CHECK(cell->id == 0);
	}
}

/* Every entry's base address lies outside it. */
static void map_offset_sections(void)
{
	for (int i = 0; i < size - 1; i++) {
		int *base = values + i;

#pragma omp target enter data map(to : base[1 : 1])
	}
}

static void miss_a_few_pointers(void)
{
	for (int k = 0; k < REPEATS; k++) {
		struct cell *absent = cells, *seen = NULL;

#pragma omp target data use_device_ptr(absent)
		seen = absent;
		CHECK(seen == cells);
	}
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	require_device();
	size = (int)strtol(argv[2], NULL, 10);
	cells = calloc(size, sizeof(*cells));
	values = calloc(size, sizeof(*values));
	for (int i = 0; i < size; i++)
		cells[i].value = &values[i];

	if (!strcmp(argv[1], "mapper")) {
		measure(map_through_mapper);
	} else if (!strcmp(argv[1], "attach")) {
		measure(attach_every_element);
	} else if (!strcmp(argv[1], "update")) {
		attach_every_element();
		measure(update_a_few_elements);
	} else {
		map_offset_sections();
		measure(miss_a_few_pointers);
	}
	return 0;
}
