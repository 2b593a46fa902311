/* SPDX-License-Identifier: Apache-2.0 */
/* Device memory routines, on devices and on the host. */
#include "scenarios.h"

enum {
	INITIAL_DEVICE = -1
};

static void copies_with_offsets_pass_through_every_device(void)
{
	int host = omp_get_initial_device(), from = host;
	char text[] = "...offload", result[12] = "", *previous = text;

	for (int device = 0; device < host; from = device++) {
		char *memory = omp_target_alloc(24, device);

		CHECK(memory && (uintptr_t)memory % 16 == 0);
		CHECK(!omp_target_memcpy(memory, previous, 8, 16, 3, device, from));
		CHECK(!omp_target_memcpy(memory, memory, 8, 3, 16, device, device));
		if (previous != text)
			omp_target_free(previous, from);
		previous = memory;
	}
	CHECK(!omp_target_memcpy(result, previous, 8, 1, 3, host, from));
	CHECK(!strcmp(result + 1, "offload"));
	omp_target_free(previous, from);
}

static void memset_fills_exactly_its_range(void)
{
	static const size_t sizes[] = { 0, 1, 100, 3000000 };
	int host = omp_get_initial_device(), devices[] = { 0, host };

	for (int k = 0; k < 2 * LENGTH(sizes); k++) {
		size_t size = sizes[k / 2];
		int device = devices[k % 2];
		char *memory = omp_target_alloc(size + 2, device), *copy = malloc(size + 2);

		CHECK(omp_target_memset(memory, 1, size + 2, device) == memory);
		CHECK(omp_target_memset(memory + 1, 0x107, size, device) == memory + 1);
		CHECK(!omp_target_memcpy(copy, memory, size + 2, 0, 0, host, device));
		for (size_t i = 0; i < size + 2; i++)
			CHECK(copy[i] == (i == 0 || i == size + 1 ? 1 : 7));
		omp_target_free(memory, device);
		free(copy);
	}
}

static void rectangular_copy_between_devices(void)
{
	int host = omp_get_initial_device(), last = omp_get_num_devices() - 1;
	int source[4][5][6], result[3][4][5] = { 0 };
	size_t block[] = { 2, 3, 4 }, zero[] = { 0, 0, 0 }, from[] = { 1, 2, 1 },
	       to[] = { 1, 0, 1 };
	size_t source_shape[] = { 4, 5, 6 }, result_shape[] = { 3, 4, 5 };
	void *near = omp_target_alloc(24 * sizeof(int), 0);
	void *far = omp_target_alloc(24 * sizeof(int), last);

	for (int i = 0; i < 120; i++)
		source[i / 30][i / 6 % 5][i % 6] = i;
	CHECK(!omp_target_memcpy_rect(near, source, sizeof(int), 3, block, zero, from, block,
				      source_shape, 0, host));
	CHECK(!omp_target_memcpy_rect(far, near, sizeof(int), 3, block, zero, zero, block, block,
				      last, 0));
	CHECK(!omp_target_memcpy_rect_async(result, far, sizeof(int), 3, block, to, zero,
					    result_shape, block, host, last, 0, NULL));
#pragma omp taskwait
	for (int n = 0; n < 60; n++) {
		int i = n / 20, j = n / 5 % 4, k = n % 5;

		CHECK(result[i][j][k] == (i >= 1 && j < 3 && k >= 1 ? source[i][j + 2][k] : 0));
	}
	omp_target_free(near, 0);
	omp_target_free(far, last);
}

static void null_pointers_ask_for_the_number_of_dimensions(void)
{
	int host = omp_get_initial_device();

	CHECK(omp_target_memcpy_rect(NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, 0, host) >= 3);
	CHECK(omp_target_memcpy_rect_async(NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, 0, host,
					   0, NULL) >= 3);
}

static void initial_device_alias_in_routines(void)
{
	int device = omp_get_default_device(), value = 9;
	int *on_host = omp_target_alloc(sizeof(int), INITIAL_DEVICE);
	int *on_device = omp_target_alloc(sizeof(int), device);
	size_t one = 1, zero = 0;

	CHECK(on_host && on_device);
	CHECK(!omp_target_memcpy(on_device, &value, sizeof(int), 0, 0, device, INITIAL_DEVICE));
	CHECK(!omp_target_memcpy_rect(on_host, on_device, sizeof(int), 1, &one, &zero, &zero, &one,
				      &one, INITIAL_DEVICE, device));
	CHECK(*on_host == 9);
	CHECK(omp_target_memset(on_host, 0, sizeof(int), INITIAL_DEVICE) && *on_host == 0);
	CHECK(omp_target_is_present(&value, INITIAL_DEVICE));
	CHECK(omp_get_mapped_ptr(&value, INITIAL_DEVICE) == &value);
	CHECK(OFFRAMP_FUNCTION(omp_target_is_accessible)(&value, sizeof(value), INITIAL_DEVICE));
	omp_target_free(on_host, INITIAL_DEVICE);
	omp_target_free(on_device, device);
}

static void null_and_empty_arguments(void)
{
	int device = omp_get_default_device(), host = omp_get_initial_device();

	CHECK(!omp_target_alloc(0, device));
	omp_target_free(NULL, device);
	CHECK(omp_target_memcpy(NULL, NULL, 0, 0, 0, device, host) == 0);
	CHECK(!omp_target_is_present(NULL, device) && !omp_get_mapped_ptr(NULL, device));
}

static void freed_memory_goes_back(void)
{
	int device = omp_get_default_device();
	uint64_t before = bytes_in_use(device);

	for (size_t size = 1; size < 100000000; size *= 7) {
		void *memory = omp_target_alloc(size, device);

		CHECK(memory && (runs_on_llvm() || bytes_in_use(device) >= before + size));
		omp_target_free(memory, device);
	}
	CHECK(bytes_in_use(device) == before);
}

static void associated_storage_cycle(void)
{
	int device = omp_get_default_device(), host = omp_get_initial_device(), row[8] = { 0 };
	char *pool = omp_target_alloc(4 * sizeof(row), device);

	for (int round = 1; round <= 200; round++) {
		size_t offset = round % 3 * sizeof(row);
		int fetched = 0;

		CHECK(!omp_target_associate_ptr(row, pool, sizeof(row), offset, device));
		CHECK(!omp_target_associate_ptr(row, pool, sizeof(row), offset, device));
		CHECK(omp_get_mapped_ptr(row, device) == pool + offset);
#pragma omp target map(tofrom : row)
		row[0] = round;
#pragma omp target exit data map(delete : row)
		CHECK(row[0] == 0 && is_present(row));
		CHECK(!omp_target_disassociate_ptr(row, device) && !is_present(row));
		CHECK(!omp_target_memcpy(&fetched, pool, sizeof(int), 0, offset, host, device));
		CHECK(fetched == round);
	}
	omp_target_free(pool, device);
}

SCENARIOS(copies_with_offsets_pass_through_every_device, memset_fills_exactly_its_range,
	  rectangular_copy_between_devices, null_pointers_ask_for_the_number_of_dimensions,
	  initial_device_alias_in_routines, null_and_empty_arguments, freed_memory_goes_back,
	  associated_storage_cycle)
