/* SPDX-License-Identifier: Apache-2.0 */
/* Each device has its own copy of a declare-target variable, from the start and for good. */
#include "scenarios.h"

#pragma omp begin declare target
int level = 5;
int table[4] = { 1, 2, 3, 4 };
int *shared_buffer;
static int file_local = 8;
_Alignas(4096) char page[4096];
int *table_end = &table[3];

static void store(int index, int value)
{
	shared_buffer[index] = value;
}
#pragma omp end declare target

int tally[16];
#pragma omp declare target link(tally)

#pragma omp begin declare target
static void tally_bump(void)
{
	tally[3]++;
}
#pragma omp end declare target

static void global_is_separate_on_each_device(void)
{
	int devices = omp_get_num_devices();

	for (int d = 0; d < devices; d++) {
		CHECK(omp_target_is_present(&level, d) && omp_get_mapped_ptr(&level, d));
#pragma omp target device(d)
		level += d + 1;
	}
	CHECK(level == 5);
	for (int d = 0; d < devices; d++) {
#pragma omp target update device(d) from(level)
		CHECK(level == 6 + d);
	}
}

static void global_survives_delete(void)
{
	int device = omp_get_default_device();
	void *before = omp_get_mapped_ptr(table, device);

#pragma omp target
	table[1] = 20;
#pragma omp target exit data map(delete : table)
#pragma omp target exit data map(delete : table[1 : 2])
#pragma omp target exit data map(release : table)
#pragma omp target exit data map(from : table)
	CHECK(omp_target_disassociate_ptr(table, device) != 0);
	CHECK(before && before != table && before == omp_get_mapped_ptr(table, device));
	CHECK(table[1] == 2);
#pragma omp target update from(table)
	CHECK(table[1] == 20);
}

static void only_always_copies_a_global(void)
{
	int seen = 0;

	file_local = 9;
#pragma omp target map(tofrom : file_local) map(from : seen)
	seen = file_local++;
	CHECK(seen == 8 && file_local == 9);
	table[0] = 30;
#pragma omp target map(always, tofrom : table[0 : 1])
	table[0]++;
	CHECK(table[0] == 31);
}

static void initial_pointers_and_alignment_are_the_devices_own(void)
{
	int device = omp_get_default_device(), *seen = NULL;

#pragma omp target map(from : seen)
	seen = *&table_end;
	CHECK(seen == omp_get_mapped_ptr(&table[3], device));
	CHECK((uintptr_t)omp_get_mapped_ptr(page, device) % 4096 == 0);
}

static void global_pointer_is_attached(void)
{
	int first[4] = { 0 }, second[4] = { 0 };

	shared_buffer = first;
#pragma omp target map(tofrom : shared_buffer[0 : 4])
	store(1, 11);
	shared_buffer = second;
#pragma omp target map(tofrom : shared_buffer[0 : 4])
	store(1, 22);
#pragma omp target update from(shared_buffer)
	CHECK(first[1] == 11 && second[1] == 22 && shared_buffer == second);
	shared_buffer = NULL;
}

static void link_variable_follows_its_mapping(void)
{
	int device = omp_get_default_device();
	void *ballast[3];

	for (int round = 0; round < 3; round++) {
		CHECK(!is_present(tally));
#pragma omp target data map(tofrom : tally)
		{
#pragma omp target
			tally_bump();
			CHECK(tally[3] == round);
		}
		CHECK(tally[3] == round + 1);
		/* So that the next mapping lands somewhere else. */
		bytes_in_use(device);
		ballast[round] = omp_target_alloc(sizeof(tally), device);
	}
	for (int round = 0; round < 3; round++)
		omp_target_free(ballast[round], device);
}

static void link_variable_by_section_on_each_device(void)
{
	tally[3] = 0;
	for (int d = 0; d < omp_get_num_devices(); d++) {
#pragma omp target device(d) map(tofrom : tally[2 : 4])
		tally_bump();
		CHECK(tally[3] == d + 1);
	}
}

SCENARIOS(global_is_separate_on_each_device, global_survives_delete, only_always_copies_a_global,
	  initial_pointers_and_alignment_are_the_devices_own, global_pointer_is_attached,
	  link_variable_follows_its_mapping, link_variable_by_section_on_each_device)
