/* SPDX-License-Identifier: Apache-2.0 */
/* Each scenario breaks one rule. The comment above it is what the stand-in must then say. */
#include <pthread.h>
#include <sys/wait.h>

#include "client.h"

/* rule 1: a copy of no bytes */
void empty_copy(void)
{
	copy(device, host, 0, NO_SIGNAL);
}

/* rule 2: a copy has 0 dependencies */
void list_without_count(void)
{
	hsa_amd_memory_async_copy(device, gpus[0], host, cpu, 4, 0, &done, signal_new(1));
}

/* rule 3: .* pageable */
void pageable_copy(void)
{
	copy(device, &gpu_count, 4, NO_SIGNAL);
}

/* rule 3: .* overlap */
void overlapping_copy(void)
{
	copy(device, device + 1, 8, NO_SIGNAL);
}

/* rule 3: .* leaves its allocation */
void copy_past_the_end(void)
{
	copy(device + 1, host, BYTES, NO_SIGNAL);
}

/* rule 3: .* released while */
void free_in_flight(void)
{
	copy(device, host, 4, done);
	hsa_amd_memory_pool_free(host);
}

/* rule 3: .* cannot reach both */
void peer_copy_opened_one_way(void)
{
	void *other = allocate(gpus[1], POOL_COARSE);

	OK(hsa_amd_agents_allow_access(1, gpus, NULL, other));
	hsa_amd_memory_async_copy(other, gpus[1], device, gpus[0], 4, 0, NULL, done);
}

/* rule 4: .* no completion signal */
void copy_without_signal(void)
{
	hsa_amd_memory_async_copy(device, gpus[0], host, cpu, 4, 0, NULL, NO_SIGNAL);
}

/* rule 4: completion signal .* is 0 */
void signal_not_raised(void)
{
	hsa_amd_memory_async_copy(device, gpus[0], host, cpu, 4, 0, NULL, signal_new(0));
}

/* rule 4: an endless wait */
void wait_for_zero_after_failure(void)
{
	standin()->fail("copy");
	hsa_signal_t failed = copy(device, host, 4, NO_SIGNAL);

	for (;;)
		hsa_signal_wait_scacquire(failed, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
					  HSA_WAIT_STATE_BLOCKED);
}

/* rule 5: .* this later copy */
void depend_on_later_copy(void)
{
	copy(host, device, 4, done);
	hsa_amd_memory_async_copy(device, gpus[0], host, cpu, 4, 0, NULL, done);
}

/* rule 5: deadlock */
void barrier_blocks_its_own_producer(void)
{
	hsa_kernel_dispatch_packet_t packet = dispatch_of("increment");

	submit_barrier(done, NO_SIGNAL);
	run(&packet);
}

/* rule 6: .* names the CPU */
void wrong_agent_named(void)
{
	hsa_amd_memory_async_copy(host, gpus[0], device, cpu, 4, 0, NULL, done);
}

static void rect_copy(size_t pitch, hsa_amd_copy_direction_t direction)
{
	const hsa_dim3_t origin = { 0 };

	hsa_amd_memory_async_copy_rect(&(hsa_pitched_ptr_t){ device, pitch }, &origin,
				       &(hsa_pitched_ptr_t){ host, 4 }, &origin,
				       &(hsa_dim3_t){ 4, 2, 1 }, gpus[0], direction, 0, NULL, done);
}

/* rule 6: a rectangle's agent or direction */
void rect_in_wrong_direction(void)
{
	rect_copy(8, hsaDeviceToHost);
}

/* rule 0: .* not a multiple of 4 */
void rect_with_odd_pitch(void)
{
	rect_copy(6, hsaHostToDevice);
}

/* rule 3: .* pageable or freed */
void rect_row_outside(void)
{
	rect_copy(BYTES, hsaHostToDevice);
}

/* rule 7: .* no system-scope acquire */
void no_acquire_after_copy(void)
{
	hsa_kernel_dispatch_packet_t packet = dispatch_of("increment");

	await(copy(device, host, 4, NO_SIGNAL));
	packet.header = HSA_PACKET_TYPE_KERNEL_DISPATCH | FENCES(AGENT, SYSTEM);
	run(&packet);
}

/* rule 7: .* without a system-scope release */
void no_release_before_copy(void)
{
	hsa_kernel_dispatch_packet_t packet = dispatch_of("increment");

	packet.header = HSA_PACKET_TYPE_KERNEL_DISPATCH | FENCES(SYSTEM, AGENT);
	run(&packet);
	await(copy(host, device, 4, NO_SIGNAL));
}

/* rule 8: .* not within an allocation */
void blocking_copy_to_freed_memory(void)
{
	OK(hsa_amd_memory_pool_free(device));
	hsa_memory_copy(device, host, 4);
}

/* rule 9: .* unaligned */
void unaligned_fill(void)
{
	hsa_amd_memory_fill((char *)device + 1, 0, 1);
}

/* rule 9: a fill of 4096 words */
void fill_counted_in_bytes(void)
{
	hsa_amd_memory_fill(device, 0, BYTES);
}

/* rule 10: a copy uses .* closed */
void host_pool_not_opened(void)
{
	copy(device, allocate(cpu, POOL_COARSE), 4, NO_SIGNAL);
}

/* rule 10: .* cannot reach the .* arguments */
void kernargs_not_opened(void)
{
	hsa_kernel_dispatch_packet_t packet = dispatch_of("increment");

	packet.kernarg_address = allocate(cpu, POOL_KERNARG);
	run(&packet);
}

/* rule 10: .* argument 1 points to memory that is closed */
void kernel_given_a_peers_memory(void)
{
	device = allocate(gpus[1], POOL_COARSE);
	hsa_kernel_dispatch_packet_t packet = dispatch_of("increment");

	run(&packet);
}

/* rule 10: the host touches device memory */
void host_reads_device_memory(void)
{
	await(copy(device, host, 4, NO_SIGNAL));
	host[0] = *(volatile int *)device;
}

/* rule 10: .* can never use */
void impossible_access(void)
{
	hsa_amd_agents_allow_access(1, &cpu, NULL, device);
}

/* rule 10: a copy uses .* closed */
void access_is_replaced(void)
{
	OK(hsa_amd_agents_allow_access(1, &gpus[1], NULL, host));
	copy(device, host, 4, NO_SIGNAL);
}

/* rule 11: .* null flags */
void access_with_flags(void)
{
	hsa_amd_agents_allow_access(1, gpus, &(uint32_t){ 0 }, host);
}

static void *locked_address(void)
{
	void *address;

	OK(hsa_amd_memory_lock(&gpu_count, 4, NULL, 0, &address));
	return address;
}

/* rule 12: .* the host address of locked memory */
void locked_by_host_address(void)
{
	locked_address();
	copy(device, &gpu_count, 4, NO_SIGNAL);
}

/* rule 12: .* not a locked host address */
void unlock_by_device_address(void)
{
	hsa_amd_memory_unlock(locked_address());
}

/* rule 12: a lock of 0 bytes */
void empty_lock(void)
{
	hsa_amd_memory_lock(&gpu_count, 0, NULL, 0, &(void *){ NULL });
}

/* rule 13: .* group segment */
void allocate_lds(void)
{
	allocate(gpus[0], POOL_GROUP);
}

/* Dispatch a valid packet but for one statement, which may use `packet` and `args`. */
#define DISPATCH_WITH(kernel, change)                                      \
	do {                                                               \
		hsa_kernel_dispatch_packet_t packet = dispatch_of(kernel); \
		struct kernargs *args = packet.kernarg_address;            \
                                                                           \
		change;                                                    \
		run(&packet);                                              \
	} while (0)

/* rule 13: .* not in the kernarg pool */
void kernargs_in_another_pool(void)
{
	DISPATCH_WITH("increment", packet.kernarg_address = memcpy(host, args, sizeof(*args)));
}

/* rule 14: .* unaligned */
void kernargs_unaligned(void)
{
	DISPATCH_WITH("increment", packet.kernarg_address = (char *)args + 8);
}

/* rule 14: .* arguments changed */
void kernargs_reused_at_read_index(void)
{
	hsa_kernel_dispatch_packet_t packet = dispatch_of("increment");

	standin()->hold(1 << STANDIN_COMPUTE);
	submit(&packet);
	while (!hsa_queue_load_read_index_scacquire(queue))
		usleep(100);
	((struct kernargs *)packet.kernarg_address)->data++;
	standin()->hold(0);
	await(done);
}

/* rule 15: a queue of 100 */
void odd_queue_size(void)
{
	hsa_queue_create(gpus[0], 100, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue);
}

/* rule 16: .* not reserved */
void doorbell_one_too_high(void)
{
	doorbell_ring(hsa_queue_add_write_index_relaxed(queue, 1) + 1);
}

/* rule 16: .* before the packet's header */
void doorbell_before_header(void)
{
	doorbell_ring(hsa_queue_add_write_index_relaxed(queue, 1));
}

/* rule 16: .* before its slot was free */
void ring_overrun(void)
{
	doorbell_ring(hsa_queue_add_write_index_relaxed(queue, QUEUE_SIZE + 1) + QUEUE_SIZE);
}

/* rule 16: .* changed after */
void packet_changed(void)
{
	hsa_signal_t gate = signal_new(1);

	submit_barrier(gate, done);
	slot_at(0)[8] = 1;
	hsa_signal_store_screlease(gate, 0);
	await(done);
}

/* rule 17: .* goes back */
void doorbell_backwards(void)
{
	submit_barrier(NO_SIGNAL, NO_SIGNAL);
	submit_barrier(NO_SIGNAL, NO_SIGNAL);
	doorbell_ring(0);
}

/* rule 18: .* destroyed before */
void queue_destroyed_early(void)
{
	submit_barrier(done, NO_SIGNAL);
	hsa_queue_destroy(queue);
}

/* rule 21: a barrier packet's reserved */
void barrier_fields_left_unwritten(void)
{
	hsa_queue_add_write_index_relaxed(queue, 1);
	__atomic_store_n((uint32_t *)slot_at(0), HSA_PACKET_TYPE_BARRIER_AND, __ATOMIC_RELEASE);
	doorbell_ring(0);
}

/* rule 21: .* reserved fields */
void reserved_field_set(void)
{
	DISPATCH_WITH("increment", packet.reserved2 = 1);
}

/* rule 21: .* dimension 1 of 1 */
void unused_dimension_is_zero(void)
{
	DISPATCH_WITH("increment", packet.grid_size_y = 0);
}

/* rule 21: .* a grid of 2 and */
void grid_counted_in_workgroups(void)
{
	DISPATCH_WITH("increment", packet.grid_size_x = 2);
}

/* rule 21: .* a workgroup of 512, compiled for 256 */
void workgroup_too_large(void)
{
	DISPATCH_WITH("increment", packet.grid_size_x = packet.workgroup_size_x = 512);
}

/* rule 21: .* a group segment of 0 */
void static_lds_left_out(void)
{
	DISPATCH_WITH("reduce", packet.group_segment_size = 0);
}

/* rule 22: .* a private segment of 131072 */
void stack_too_large(void)
{
	DISPATCH_WITH("increment", packet.private_segment_size = 131072);
}

/* rule 22: .* and a dynamic stack */
void no_dynamic_stack(void)
{
	DISPATCH_WITH("recurse", packet.private_segment_size = 0);
}

/* rule 23: a packet of type 4 */
void unknown_packet(void)
{
	DISPATCH_WITH("increment", packet.header = HSA_PACKET_TYPE_AGENT_DISPATCH);
}

/* rule 23: .* without a callback */
void queue_error_unheard(void)
{
	DISPATCH_WITH("increment", standin()->fail("queue"));
}

/* rule 23: no handler took the GPU memory fault at 0x1000 */
void memory_fault_unheard(void)
{
	DISPATCH_WITH("increment", args->data = (int *)0x1008);
}

/* rule 23: no handler took the GPU memory fault at 0 */
void injected_memory_fault_unheard(void)
{
	DISPATCH_WITH("increment", standin()->fail("memory"));
}

/* rule 24: .* reset before its work */
void signal_reset_in_flight(void)
{
	hsa_signal_store_relaxed(copy(device, host, 4, done), 1);
}

/* rule 24: .* reset while */
void signal_reset_under_a_barrier(void)
{
	submit_barrier(signal_new(1), NO_SIGNAL);
	submit_barrier(done, NO_SIGNAL);
	hsa_signal_store_screlease(done, 0);
	hsa_signal_store_screlease(done, 1);
}

static void *await_done(void *unused)
{
	for (;;)
		await(done);
	return unused;
}

/* rule 24: .* before its waiter woke */
void signal_reset_under_a_waiter(void)
{
	pthread_t waiter;

	pthread_create(&waiter, NULL, await_done, NULL);
	for (;;) {
		usleep(1000);
		hsa_signal_silent_store_relaxed(done, 0);
		hsa_signal_store_screlease(done, 1);
	}
}

/* rule 24: .* destroyed while in use */
void signal_destroyed_in_flight(void)
{
	copy(device, host, 4, done);
	hsa_signal_destroy(done);
}

/* rule 24: .* not a live signal */
void signal_used_after_destroy(void)
{
	OK(hsa_signal_destroy(done));
	hsa_signal_load_scacquire(done);
}

static bool handler_awaits_done(hsa_signal_value_t value, void *unused)
{
	await(done);
	return false;
}

/* rule 25: a handler needs */
void handler_on_polled_signal(void)
{
	OK(hsa_amd_signal_create(1, 0, NULL, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &done));
	hsa_amd_signal_async_handler(done, HSA_SIGNAL_CONDITION_EQ, 0, handler_awaits_done, NULL);
}

/* rule 26: more than 4096 */
void signals_leaked(void)
{
	for (int i = 0; i < 4096; i++)
		signal_new(1);
}

/* rule 27: a handler blocks */
void handler_blocks(void)
{
	OK(hsa_amd_signal_async_handler(signal_new(0), HSA_SIGNAL_CONDITION_EQ, 0,
					handler_awaits_done, NULL));
	await(done);
}

static void load_with_flags(uint32_t flags)
{
	Elf64_Ehdr *changed = memcpy(malloc(code_size), code, code_size);

	changed->e_flags = flags;
	executable_load(changed, &(hsa_code_object_reader_t){ 0 });
}

/* rule 28: .* flags 0x53f */
void another_processor(void)
{
	load_with_flags(0x53f);
}

/* rule 28: .* flags 0x74c */
void xnack_on_image(void)
{
	load_with_flags(0x74c);
}

/* rule 28: .* flags 0x94c */
void sramecc_off_image(void)
{
	load_with_flags(0x94c);
}

/* rule 29: .* did not outlive */
void buffer_reused_under_reader(void)
{
	char *bytes = memcpy(malloc(code_size), code, code_size);
	hsa_code_object_reader_t reader;

	OK(executable_load(bytes, &reader));
	bytes[0] = 0;
	hsa_code_object_reader_destroy(reader);
}

/* rule 29: .* before freezing */
void lookup_before_freeze(void)
{
	OK(executable_load(code, &(hsa_code_object_reader_t){ 0 }));
	dispatch_of("increment");
}

/* rule 29: .* not a kernel */
void kernel_of_destroyed_executable(void)
{
	DISPATCH_WITH("increment", hsa_executable_destroy(executable));
}

/* rule 30: .* hidden_block_count_x is 0x100 */
void hidden_count_in_work_items(void)
{
	DISPATCH_WITH("reduce", args->hidden.groups[0] = 256);
}

/* rule 30: .* hidden_grid_dims is 0 */
void hidden_dimensions_unset(void)
{
	DISPATCH_WITH("reduce", args->hidden.dimensions = 0);
}

/* rule 30: .* device environment */
void device_environment_unset(void)
{
	DISPATCH_WITH("increment", device_environment_write(0));
}

/* rule 30: .* launch environment .* out of reach */
void reduction_without_environment(void)
{
	DISPATCH_WITH("reduce", args->environment = NULL);
}

/* rule 30: .* counters are not 0 */
void reduction_environment_unwritten(void)
{
	DISPATCH_WITH("reduce", args->environment = allocate(gpus[0], POOL_COARSE));
}

/* rule 30: .* buffer .* too small */
void reduction_without_buffer(void)
{
	DISPATCH_WITH("reduce", args->environment = host);
}

/* rule 0: .* outside hsa_init */
void call_after_shut_down(void)
{
	OK(hsa_shut_down());
	signal_new(1);
}

/* rule 0: .* child of a fork */
void call_after_fork(void)
{
	if (!fork())
		signal_new(1);
	wait(NULL);
	abort();
}
