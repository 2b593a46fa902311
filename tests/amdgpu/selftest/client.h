/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A small, correct client of the HSA runtime, which the scenarios then bend.
 *
 * It is compiled as an OpenMP program only to get a code object and its twin. It takes those from
 * the registration call, so no offload runtime is involved.
 */
#ifndef SELFTEST_CLIENT_H
#define SELFTEST_CLIENT_H

#include <elf.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include "check.h"

#define OK(call) CHECK((call) == HSA_STATUS_SUCCESS)
#define BYTES 4096
#define QUEUE_SIZE 64
#define POOL_KERNARG 3
#define POOL_COARSE 4
#define POOL_GROUP 0
#define FENCES(acquire, release)                                                \
	(HSA_FENCE_SCOPE_##acquire << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE | \
	 HSA_FENCE_SCOPE_##release << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE)
#define NO_SIGNAL ((hsa_signal_t){ 0 })

struct hidden_args {
	uint32_t groups[3];
	uint16_t group_size[3];
	char unused[46];
	uint16_t dimensions;
	char rest[190];
};

struct kernargs {
	void *environment;
	int *data;
	struct hidden_args hidden;
};

static hsa_agent_t cpu, gpus[8];
static int gpu_count;
static const char *code;
static size_t code_size;
static hsa_executable_t executable;
static hsa_queue_t *queue;
static int *host, *device; /* BYTES each, open to the first GPU */
static hsa_signal_t done; /* starts at 1 */

void kernel_increment(int *data)
{
#pragma omp target is_device_ptr(data)
	data[0]++;
}

void kernel_reduce(int *data)
{
	int sum = *data;

#pragma omp target teams distribute parallel for reduction(+ : sum)
	for (int i = 0; i < 100; i++)
		sum += i;
	*data = sum;
}

#pragma omp declare target
static int fibonacci(int n)
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
#pragma omp end declare target

void kernel_recurse(int *data)
{
#pragma omp target is_device_ptr(data)
	data[0] = fibonacci(data[0]);
}

struct binary_descriptor {
	int image_count;
	struct {
		const char *start, *end;
		const void *entries[2];
	} *images;
};

void __tgt_register_lib(const struct binary_descriptor *binary) /* NOLINT: the compiler's name */
{
	for (int i = 0; i < binary->image_count; i++) {
		if (((const Elf64_Ehdr *)binary->images[i].start)->e_machine == EM_AMDGPU) {
			code = binary->images[i].start;
			code_size = binary->images[i].end - code;
		}
	}
}

void __tgt_unregister_lib(const struct binary_descriptor *binary) /* NOLINT: the compiler's name */
{
	(void)binary;
}

static hsa_status_t agent_note(hsa_agent_t agent, void *unused)
{
	hsa_device_type_t type;

	OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
	*(type == HSA_DEVICE_TYPE_CPU ? &cpu : &gpus[gpu_count++]) = agent;
	return HSA_STATUS_SUCCESS;
}

/* Replaces the wanted flags with the pool. */
static hsa_status_t pool_match(hsa_amd_memory_pool_t pool, void *data)
{
	hsa_amd_memory_pool_t *wanted = data;
	uint32_t flags;

	OK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags));
	if (flags == wanted->handle)
		*wanted = pool;
	return HSA_STATUS_SUCCESS;
}

static void *allocate(hsa_agent_t owner, unsigned int flags)
{
	hsa_amd_memory_pool_t pool = { flags };
	void *memory;

	OK(hsa_amd_agent_iterate_memory_pools(owner, pool_match, &pool));
	OK(hsa_amd_memory_pool_allocate(pool, BYTES, 0, &memory));
	return memory;
}

static void *allocate_pinned(unsigned int flags)
{
	void *memory = allocate(cpu, flags);

	OK(hsa_amd_agents_allow_access(1, gpus, NULL, memory));
	return memset(memory, 0, BYTES);
}

static hsa_signal_t signal_new(hsa_signal_value_t value)
{
	hsa_signal_t signal;

	OK(hsa_signal_create(value, 0, NULL, &signal));
	return signal;
}

static hsa_signal_value_t await(hsa_signal_t signal)
{
	hsa_signal_value_t value;

	do
		value = hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX,
						  HSA_WAIT_STATE_BLOCKED);
	while (value > 0);
	return value;
}

static hsa_signal_t copy(void *to, const void *from, size_t size, hsa_signal_t after)
{
	hsa_signal_t signal = signal_new(1);

	OK(hsa_amd_memory_async_copy(to, gpus[0], from, gpus[0], size, !!after.handle,
				     after.handle ? &after : NULL, signal));
	return signal;
}

static hsa_status_t executable_load(const void *bytes, hsa_code_object_reader_t *reader)
{
	OK(hsa_code_object_reader_create_from_memory(bytes, code_size, reader));
	OK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
				     NULL, &executable));
	return hsa_executable_load_agent_code_object(executable, gpus[0], *reader, NULL, NULL);
}

struct symbol_search {
	const char *part, *suffix;
	hsa_executable_symbol_t symbol;
};

static hsa_status_t symbol_match(hsa_executable_t unused, hsa_executable_symbol_t symbol,
				 void *data)
{
	struct symbol_search *search = data;
	char name[256] = "";

	OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name));
	if (strstr(name, search->part) && strstr(name, search->suffix))
		search->symbol = symbol;
	return HSA_STATUS_SUCCESS;
}

static uint64_t symbol_info(const char *part, const char *suffix,
			    hsa_executable_symbol_info_t attribute)
{
	struct symbol_search search = { part, suffix };
	uint64_t value = 0;

	OK(hsa_executable_iterate_symbols(executable, symbol_match, &search));
	CHECK(search.symbol.handle);
	OK(hsa_executable_symbol_get_info(search.symbol, attribute, &value));
	return value;
}

static void device_environment_write(uint32_t device_count)
{
	const uint32_t environment[12] = { 0, device_count };

	OK(hsa_memory_copy((void *)symbol_info("rtl_device_environment", "",
					       HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS),
			   environment, sizeof(environment)));
}

/* Two workgroups of 128 on `device`, completing `done`. */
static hsa_kernel_dispatch_packet_t dispatch_of(const char *name)
{
	struct kernargs *args = allocate_pinned(POOL_KERNARG);

	*args = (struct kernargs){ NULL, device, { { 2, 1, 1 }, { 128, 1, 1 }, .dimensions = 1 } };
	return (hsa_kernel_dispatch_packet_t){
		.header = HSA_PACKET_TYPE_KERNEL_DISPATCH | FENCES(SYSTEM, SYSTEM),
		.setup = 1,
		.workgroup_size_x = 128,
		.workgroup_size_y = 1,
		.workgroup_size_z = 1,
		.grid_size_x = 256,
		.grid_size_y = 1,
		.grid_size_z = 1,
		.private_segment_size = 4096,
		.group_segment_size = symbol_info(
			name, ".kd", HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE),
		.kernel_object = symbol_info(name, ".kd", HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT),
		.kernarg_address = args,
		.completion_signal = done,
	};
}

static char *slot_at(uint64_t index)
{
	return (char *)queue->base_address + index % QUEUE_SIZE * 64;
}

static void packet_write(uint64_t index, const void *packet)
{
	memcpy(slot_at(index) + 4, (const char *)packet + 4, 60);
	__atomic_store_n((uint32_t *)slot_at(index), *(const uint32_t *)packet, __ATOMIC_RELEASE);
}

static void doorbell_ring(uint64_t index)
{
	hsa_signal_store_relaxed(queue->doorbell_signal, (hsa_signal_value_t)index);
}

static void submit(const void *packet)
{
	uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);

	while (index - hsa_queue_load_read_index_scacquire(queue) >= QUEUE_SIZE)
		usleep(100);
	packet_write(index, packet);
	doorbell_ring(index);
}

static void submit_barrier(hsa_signal_t after, hsa_signal_t completion)
{
	submit(&(hsa_barrier_and_packet_t){ .header = HSA_PACKET_TYPE_BARRIER_AND,
					    .dep_signal[4] = after,
					    .completion_signal = completion });
}

static void run(const hsa_kernel_dispatch_packet_t *packet)
{
	submit(packet);
	await(packet->completion_signal);
}

static void client_start(void)
{
	hsa_code_object_reader_t reader;

	OK(hsa_init());
	OK(hsa_iterate_agents(agent_note, NULL));
	OK(executable_load(code, &reader));
	OK(hsa_executable_freeze(executable, NULL));
	OK(hsa_code_object_reader_destroy(reader));
	device_environment_write(1);
	OK(hsa_queue_create(gpus[0], QUEUE_SIZE, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, UINT32_MAX,
			    UINT32_MAX, &queue));
	host = allocate_pinned(POOL_COARSE);
	device = allocate(gpus[0], POOL_COARSE);
	done = signal_new(1);
}

/* Run the scenario that argv[1] names, which is a function that the program exports. */
int main(int argc, char **argv)
{
	CHECK(argc == 2);
	client_start();
	((void (*)(void))check_symbol(argv[1]))();
	return 0;
}

#endif
