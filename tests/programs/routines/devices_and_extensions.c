/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Device queries, and LLVM's own additions to the interface.
 *
 * CLANG: 22
 * STDERR: (?i)host
 * STDERR: dumped_row
 * FLAGS: -g
 */
#include "scenarios.h"

void *llvm_omp_target_alloc_host(size_t size, int device);
void *llvm_omp_target_alloc_shared(size_t size, int device);
void *llvm_omp_target_alloc_device(size_t size, int device);
void llvm_omp_target_free_host(void *memory, int device);
void llvm_omp_target_free_shared(void *memory, int device);
void llvm_omp_target_free_device(void *memory, int device);
void *llvm_omp_target_lock_mem(void *host, size_t size, int device);
void llvm_omp_target_unlock_mem(void *host, int device);
int __tgt_print_device_info(int64_t device);

/* libomp's functions of the same names come first, so ask the offload runtime itself. */
static void *runtime_symbol(const char *name)
{
	void *symbol = dlsym(dlopen("libomptarget.so.22.1", RTLD_NOW | RTLD_NOLOAD), name);

	CHECK(symbol);
	return symbol;
}

static void four_devices_and_then_the_host(void)
{
	static const char *const names[] = { "omp_get_num_devices", "omp_get_initial_device",
					     "omp_get_device_num" };

	CHECK(omp_get_num_devices() == 4 && omp_get_initial_device() == 4);
	CHECK(omp_get_device_num() == 4 && omp_is_initial_device());
	for (int i = 0; i < LENGTH(names); i++)
		CHECK(((int (*)(void))runtime_symbol(names[i]))() == 4);
}

static void constructs_follow_the_default_device(void)
{
	int cell = 0;

	for (int device = omp_get_num_devices() - 1; device >= 0; device--) {
		omp_set_default_device(device);
#pragma omp target data map(to : cell)
		for (int other = 0; other < omp_get_num_devices(); other++)
			CHECK(omp_target_is_present(&cell, other) == (other == device));
	}
}

static void unique_names_lead_back_to_their_devices(void)
{
	const char *(*uid_of)(int) = runtime_symbol("omp_get_uid_from_device");
	int (*device_of)(const char *) = runtime_symbol("omp_get_device_from_uid");

	for (int device = 0; device <= omp_get_num_devices(); device++)
		CHECK(uid_of(device) && device_of(uid_of(device)) == device);
	CHECK(device_of("no such device") < -1 && device_of(NULL) < -1);
	CHECK(!uid_of(omp_get_num_devices() + 1));
}

static int add_one_on_device(int *memory, int value)
{
	int result = 0;

#pragma omp target is_device_ptr(memory) map(from : result)
	{
		*memory = value;
		result = ++*memory;
	}
	return result;
}

static void memory_of_three_kinds(void)
{
	int *pinned = llvm_omp_target_alloc_host(64, 0);
	int *shared = llvm_omp_target_alloc_shared(64, 0);
	int *device = llvm_omp_target_alloc_device(64, 0);

	CHECK(add_one_on_device(pinned, 1) == 2 && *pinned == 2);
	CHECK(add_one_on_device(shared, 2) == 3 && *shared == 3);
	CHECK(add_one_on_device(device, 3) == 4);
	llvm_omp_target_free_host(pinned, 0);
	llvm_omp_target_free_shared(shared, 0);
	llvm_omp_target_free_device(device, 0);
}

static void libomp_allocators_reach_the_runtime(void)
{
	uint64_t before = bytes_in_use(0);
	int *device = omp_alloc(1 << 20, llvm_omp_target_device_mem_alloc);
	int *shared = omp_alloc(64, llvm_omp_target_shared_mem_alloc);

	CHECK(add_one_on_device(device, 1) == 2 && add_one_on_device(shared, 2) == 3);
	CHECK(runs_on_llvm() || bytes_in_use(0) >= before + (1 << 20));
	omp_free(device, llvm_omp_target_device_mem_alloc);
	omp_free(shared, llvm_omp_target_shared_mem_alloc);
	CHECK(bytes_in_use(0) == before);
}

static void locked_memory_is_usable_on_the_device(void)
{
	int cell = 0, *locked = llvm_omp_target_lock_mem(&cell, sizeof(cell), 0);

	CHECK(locked && add_one_on_device(locked, 4) == 5 && cell == 5);
	llvm_omp_target_unlock_mem(&cell, 0);
}

static void tables_and_devices_can_be_printed(void)
{
	int dumped_row[4] = { 0 };

#pragma omp target data map(to : dumped_row)
	ompx_dump_mapping_tables();
	CHECK(__tgt_print_device_info(0));
}

static void pausing_keeps_mappings_usable(void)
{
	int cell = 1;

#pragma omp target data map(tofrom : cell)
	{
		CHECK(omp_pause_resource(omp_pause_soft, 0) == 0);
#pragma omp target map(present, alloc : cell)
		cell++;
	}
	CHECK(cell == 2);
}

SCENARIOS(four_devices_and_then_the_host, constructs_follow_the_default_device,
	  unique_names_lead_back_to_their_devices, memory_of_three_kinds,
	  libomp_allocators_reach_the_runtime, locked_memory_is_usable_on_the_device,
	  tables_and_devices_can_be_printed, pausing_keeps_mappings_usable)
