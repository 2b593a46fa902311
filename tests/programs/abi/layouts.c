/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The layouts of clang 20, 21 and 23, and the entry points of older compilers, through descriptors
 * built here. The library is the device image.
 *
 * CLANG: 22
 * LIBRARY: plain
 * RUN: all
 */
#ifdef LIBRARY

int device_level = 40;

/* Each kernel computes cell[0] = cell[0] * factor + device_level. */
void without_environment(int *cell, long factor)
{
	*cell = (int)(*cell * factor) + device_level;
}

void environment_first(void *environment, int *cell, long factor)
{
	without_environment(cell, factor);
}

void takes_struct(void **words)
{
	without_environment(words[0], (long)words[1]);
}

void takes_pointers(void ***words)
{
	without_environment(*words[0], (long)*words[1]);
}

/* Stores through the pointer in a private descriptor. */
void through_descriptor(void *environment, long **descriptor)
{
	descriptor[0][0] = (long)descriptor[1];
}

#else

#include "compiler.h"

#define DEPENDENCES int32_t, void *, int32_t, void *

int __tgt_target(int64_t, void *, ITEM_PARAMETERS);
int __tgt_target_nowait(int64_t, void *, ITEM_PARAMETERS, DEPENDENCES);
int __tgt_target_teams(int64_t, void *, ITEM_PARAMETERS, int32_t, int32_t);
int __tgt_target_teams_nowait(int64_t, void *, ITEM_PARAMETERS, int32_t, int32_t, DEPENDENCES);
int __tgt_target_mapper(void *, int64_t, void *, ITEM_PARAMETERS, void **, void **);
int __tgt_target_nowait_mapper(void *, int64_t, void *, ITEM_PARAMETERS, void **, void **,
			       DEPENDENCES);
int __tgt_target_teams_mapper(void *, int64_t, void *, ITEM_PARAMETERS, void **, void **, int32_t,
			      int32_t);
int __tgt_target_teams_nowait_mapper(void *, int64_t, void *, ITEM_PARAMETERS, void **, void **,
				     int32_t, int32_t, DEPENDENCES);
int __tgt_target_kernel_nowait(void *, int64_t, int32_t, int32_t, void *, struct kernel_arguments *,
			       DEPENDENCES);
void __tgt_target_data_begin(int64_t, ITEM_PARAMETERS);
void __tgt_target_data_update(int64_t, ITEM_PARAMETERS);
void __tgt_target_data_end(int64_t, ITEM_PARAMETERS);
void __tgt_target_data_begin_nowait(int64_t, ITEM_PARAMETERS, DEPENDENCES);
void __tgt_target_data_update_nowait(int64_t, ITEM_PARAMETERS, DEPENDENCES);
void __tgt_target_data_end_nowait(int64_t, ITEM_PARAMETERS, DEPENDENCES);
void __kmpc_push_target_tripcount(int64_t, uint64_t);
void __kmpc_push_target_tripcount_mapper(void *, int64_t, uint64_t);
void __tgt_rtl_init(void);
void __tgt_rtl_deinit(void);
void __tgt_init_all_rtls(void);

#define NO_DEPENDENCES 0, NULL, 0, NULL

static char plain_key, first_key, struct_key, pointers_key, descriptor_key, foreign_key;
static int host_level = 40;

static struct entry entries[] = {
	{ 0, 1, KIND_OPENMP, ENTRY_REQUIRES, NULL, ".requires", 0, REQUIRES_NOTHING },
	{ 0, 1, KIND_CUDA, 0, &foreign_key, "belongs_to_another_runtime" },
	{ 0, 1, KIND_OPENMP, 0, &plain_key, "without_environment" },
	{ 0, 1, KIND_OPENMP, 0, &first_key, "environment_first" },
	{ 0, 1, KIND_OPENMP, 0, &struct_key, "takes_struct" },
	{ 0, 1, KIND_OPENMP, 0, &pointers_key, "takes_pointers" },
	{ 0, 1, KIND_OPENMP, 0, &descriptor_key, "through_descriptor" },
	{ 0, 1, KIND_OPENMP, 0, &host_level, "device_level", sizeof(int) },
	{ 0, 1, KIND_OPENMP, 0, &host_level, "device_level", sizeof(int) },
};

static struct items items_for_kernel(int *cell, long factor)
{
	struct items list = { 0 };

	item_add(&list, cell, cell, sizeof(*cell), TO | FROM | TARGET_PARAM);
	item_add(&list, (void *)factor, (void *)factor, 8, LITERAL | TARGET_PARAM);
	return list;
}

static void check_kernel(void *key, uint32_t version)
{
	struct descriptor *descriptor = image_register(entries, LENGTH(entries));
	int cell = 2;
	struct items list = items_for_kernel(&cell, 3);

	if (version >= 5)
		item_add(&list, NULL, NULL, 8, LITERAL | TARGET_PARAM);
	CHECK(kernel_launch(key, version, &list) == 0 && cell == 46);
	host_level = 100;
#pragma omp target update to(host_level)
	CHECK(kernel_launch(key, version, &list) == 0 && cell == 238);
	image_unregister(descriptor);
	CHECK(!is_present(&host_level));
}

static void kernel_of_clang_20_and_21(void)
{
	check_kernel(&first_key, 3);
}

static void kernel_of_snapshots_before_clang_23(void)
{
	check_kernel(&struct_key, 4);
}

static void kernel_of_clang_23(void)
{
	check_kernel(&pointers_key, 5);
}

static void kernel_of_clang_17(void)
{
	check_kernel(&plain_key, 2);
}

static void empty_entry_table(void)
{
	image_unregister(image_register(entries, 0));
}

static void older_launch_calls(void)
{
	struct descriptor *descriptor = image_register(entries, LENGTH(entries));
	int cell = 0;
	struct items list = items_for_kernel(&cell, 1);
	struct kernel_arguments arguments = { 3, ITEMS(list) };
	void *key = &plain_key;

	__kmpc_push_target_tripcount(0, 10);
	__kmpc_push_target_tripcount_mapper(NULL, 0, 10);
	CHECK(!__tgt_target(0, key, ITEMS(list)));
	CHECK(!__tgt_target_nowait(0, key, ITEMS(list), NO_DEPENDENCES));
	CHECK(!__tgt_target_teams(0, key, ITEMS(list), 1, 1));
	CHECK(!__tgt_target_teams_nowait(0, key, ITEMS(list), 1, 1, NO_DEPENDENCES));
	CHECK(!__tgt_target_mapper(NULL, 0, key, ITEMS(list), NULL, NULL));
	CHECK(!__tgt_target_nowait_mapper(NULL, 0, key, ITEMS(list), NULL, NULL, NO_DEPENDENCES));
	CHECK(!__tgt_target_teams_mapper(NULL, 0, key, ITEMS(list), NULL, NULL, 1, 1));
	CHECK(!__tgt_target_teams_nowait_mapper(NULL, 0, key, ITEMS(list), NULL, NULL, 1, 1,
						NO_DEPENDENCES));
	CHECK(!__tgt_target_kernel_nowait(NULL, 0, -1, 0, &first_key, &arguments, NO_DEPENDENCES));
	CHECK(cell == 9 * 40);
	image_unregister(descriptor);
}

static void older_data_calls(void)
{
	int cell = 1;
	struct items in = { 0 }, out = { 0 };

	__tgt_rtl_init();
	__tgt_init_all_rtls();
	item_add(&in, &cell, &cell, sizeof(cell), TO);
	item_add(&out, &cell, &cell, sizeof(cell), FROM);
	__tgt_target_data_begin(0, ITEMS(in));
	__tgt_target_data_begin_nowait(0, ITEMS(in), NO_DEPENDENCES);
	cell = 2;
	__tgt_target_data_update(0, ITEMS(out));
	CHECK(cell == 1);
	cell = 3;
	__tgt_target_data_update_nowait(0, ITEMS(in), NO_DEPENDENCES);
	cell = 4;
	__tgt_target_data_end_nowait(0, ITEMS(out), NO_DEPENDENCES);
	CHECK(cell == 4);
	__tgt_target_data_end(0, ITEMS(out));
	CHECK(cell == 3);
	__tgt_rtl_deinit();
}

/* [1:4:3] of ints, with offsets in bytes and the element as a run of bytes. */
static void strided_update_of_clang_23(void)
{
	uint64_t dimensions[][3] = { { 4, 4, 12 }, { 0, 4, 1 } };
	int row[16] = { 0 };
	struct items list = { 0 };

#pragma omp target data map(tofrom : row)
	{
		for (int i = 0; i < 16; i++)
			row[i] = -1;
		item_add(&list, row, dimensions, 2, NON_CONTIG | TO);
		items_pass(__tgt_target_data_update_mapper, &list);
	}
	for (int i = 0; i < 16; i++)
		CHECK(row[i] == -(i % 3 == 1 && i <= 10));
}

static void use_device_ptr_may_ask_for_null(void)
{
	int absent = 0;
	struct items list = { 0 };

	item_add(&list, &absent, &absent, 0, RETURN_PARAM | FB_NULLIFY);
	item_add(&list, &absent, &absent, 0, RETURN_PARAM);
	items_pass(__tgt_target_data_begin_mapper, &list);
	CHECK(!list.bases[0] && list.bases[1] == &absent);
	items_pass(__tgt_target_data_end_mapper, &list);
}

static void private_descriptor_gets_the_device_address(void)
{
	struct descriptor *descriptor = image_register(entries, LENGTH(entries));
	long data = 0, *array[3] = { &data, (long *)77, NULL };
	struct items list = { 0 };

	item_add(&list, array, &data, sizeof(array), PRIVATE | ATTACH | TARGET_PARAM);
#pragma omp target data map(tofrom : data)
	CHECK(kernel_launch(&descriptor_key, 3, &list) == 0 && data == 0);
	CHECK(data == 77 && array[0] == &data);
	image_unregister(descriptor);
}

/* An attachment of more than a pointer's size brings the rest of the descriptor along. */
static void attached_descriptor_keeps_its_bounds(void)
{
	long data = 5, *array[2] = { &data, (long *)1 }, seen = 0;
	struct items list = { 0 };

#pragma omp target data map(tofrom : array)
	{
		array[1] = (long *)2;
		item_add(&list, &data, &data, sizeof(data), TO);
		item_add(&list, array, &data, sizeof(array), ATTACH);
		items_pass(__tgt_target_data_begin_mapper, &list);
		data = 0;
#pragma omp target map(from : seen)
		seen = *array[0] * 10 + (long)array[1];
		items_pass(__tgt_target_data_end_mapper, &list);
	}
	CHECK(seen == 52 && array[0] == &data);
}

SCENARIOS(kernel_of_clang_20_and_21, kernel_of_snapshots_before_clang_23, kernel_of_clang_23,
	  kernel_of_clang_17, empty_entry_table, older_launch_calls, older_data_calls,
	  strided_update_of_clang_23, use_device_ptr_may_ask_for_null,
	  private_descriptor_gets_the_device_address, attached_descriptor_keeps_its_bounds)

#endif
