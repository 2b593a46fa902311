/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What the stand-in does for a client that keeps the rules. A comment above a scenario gives its
 * settings.
 */
#include <time.h>

#include "client.h"

#define ROUNDS 300

/* HSA_STANDIN_SEED=1 */
void chains_wrap_the_ring(void)
{
	hsa_kernel_dispatch_packet_t packet = dispatch_of("increment");

	for (int round = 0; round < ROUNDS; round++) {
		hsa_signal_store_relaxed(done, 1);
		submit_barrier(copy(device, host, 4, NO_SIGNAL), NO_SIGNAL);
		submit(&packet);
		await(copy(host, device, 4, done));
	}
	CHECK(host[0] == ROUNDS);
	CHECK(COUNT(COPIES_IN) == ROUNDS && COUNT(COPIES_OUT) == ROUNDS);
	CHECK(COUNT(DISPATCHES) == ROUNDS && COUNT(KERNELS_FINISHED) == ROUNDS);
}

/* How often the first of two copies to one place lands last. */
static int copies_overtaken(void)
{
	int overtaken = 0, landed;

	host[1] = 1;
	for (int round = 0; round < ROUNDS; round++) {
		hsa_signal_t first = copy(device, &host[1], 4, NO_SIGNAL);

		await(copy(device, &host[0], 4, NO_SIGNAL));
		await(first);
		OK(hsa_memory_copy(&landed, device, 4));
		overtaken += landed;
	}
	return overtaken;
}

/* HSA_STANDIN_SEED=0 */
void copies_keep_order_without_a_seed(void)
{
	CHECK(copies_overtaken() == 0);
}

/* HSA_STANDIN_SEED=1 */
void copies_are_reordered(void)
{
	CHECK(copies_overtaken() > 0);
}

/* How often a recursion on 5 runs before the increment that was queued ahead of it. */
static int kernels_overtaken(unsigned int barrier)
{
	hsa_kernel_dispatch_packet_t first = dispatch_of("increment");
	hsa_kernel_dispatch_packet_t second = dispatch_of("recurse");
	int overtaken = 0, result;

	second.header |= barrier << HSA_PACKET_HEADER_BARRIER;
	for (int round = 0; round < ROUNDS; round++) {
		OK(hsa_amd_memory_fill(device, 5, 1));
		hsa_signal_store_relaxed(done, 2);
		submit(&first);
		run(&second);
		OK(hsa_memory_copy(&result, device, 4));
		overtaken += result != 8;
	}
	return overtaken;
}

/* HSA_STANDIN_SEED=2 HSA_STANDIN_KERNELS=1 */
void only_the_barrier_bit_orders_kernels(void)
{
	CHECK(kernels_overtaken(0) > 0);
	CHECK(kernels_overtaken(1) == 0);
}

/* HSA_STANDIN_SEED=0 */
void a_barrier_holds_up_its_queue_and_a_copy_its_engine(void)
{
	hsa_kernel_dispatch_packet_t packet = dispatch_of("increment");
	hsa_signal_t gate = signal_new(1);

	submit_barrier(gate, NO_SIGNAL);
	submit(&packet);
	copy(device + 1, host, 4, gate);
	hsa_signal_t behind = copy(device + 2, host, 4, NO_SIGNAL);

	for (int round = 0; round < 20; round++)
		await(copy(host + 1, device + 3, 4, NO_SIGNAL));
	CHECK(hsa_signal_load_scacquire(done) == 1 && hsa_signal_load_scacquire(behind) == 1);
	hsa_signal_store_screlease(gate, 0);
	await(done);
	await(behind);
}

/* HSA_STANDIN_SEED=3 */
void waits_return_early(void)
{
	for (int round = 0; round < ROUNDS; round++)
		if (hsa_signal_wait_scacquire(copy(device + round, host, 4, NO_SIGNAL),
					      HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
					      HSA_WAIT_STATE_BLOCKED))
			return;
	CHECK(!"a wait returned early");
}

static double seconds_on(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* HSA_STANDIN_LATENCY_US=100000 HSA_STANDIN_MB_PER_S=1 HSA_STANDIN_KERNEL_US=100000 */
void work_takes_its_time_without_using_a_core(void)
{
	hsa_kernel_dispatch_packet_t packet = dispatch_of("increment");
	hsa_amd_profiling_async_copy_time_t copied;
	hsa_amd_profiling_dispatch_time_t ran;
	uint64_t hertz;

	OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &hertz));
	OK(hsa_amd_profiling_async_copy_enable(true));
	OK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
	double start = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
	hsa_signal_t landed = copy(device, host, 4000, NO_SIGNAL);

	submit_barrier(landed, NO_SIGNAL);
	run(&packet);
	CHECK(seconds_on(CLOCK_PROCESS_CPUTIME_ID) - start < 0.1);
	OK(hsa_amd_profiling_get_async_copy_time(landed, &copied));
	OK(hsa_amd_profiling_get_dispatch_time(gpus[0], done, &ran));
	CHECK(copied.end - copied.start >= hertz * 104 / 1000);
	CHECK(ran.start >= copied.end && ran.end - ran.start >= hertz / 10);
}

/* HSA_STANDIN_FAIL=copy:2 */
void a_failed_copy_moves_nothing(void)
{
	CHECK(await(copy(device, host, 4, NO_SIGNAL)) == 0);
	host[0] = 7;
	CHECK(await(copy(host, device, 4, NO_SIGNAL)) < 0 && host[0] == 7);
	CHECK(await(copy(host, device, 4, NO_SIGNAL)) == 0 && host[0] == 0);
}

/* ROCR_VISIBLE_DEVICES=2,GPU-0000000057A4D100,9,1 HSA_STANDIN_GPUS=gfx90a,gfx90a,gfx942 */
void visible_devices_are_chosen_and_ordered(void)
{
	char name[64];

	CHECK(gpu_count == 2);
	OK(hsa_agent_get_info(gpus[1], HSA_AGENT_INFO_NAME, name));
	CHECK(!strcmp(name, "gfx90a"));
}

static bool handler_counts_down(hsa_signal_value_t value, void *unused)
{
	hsa_signal_subtract_screlease(done, 1);
	return hsa_signal_load_relaxed(done) > 0;
}

/* HSA_STANDIN_SEED=0 */
void a_handler_stays_armed_while_it_returns_true(void)
{
	hsa_signal_store_relaxed(done, 3);
	OK(hsa_amd_signal_async_handler(copy(device, host, 4, NO_SIGNAL), HSA_SIGNAL_CONDITION_EQ,
					0, handler_counts_down, NULL));
	CHECK(await(done) == 0);
}

/* HSA_STANDIN_SEED=0 */
void the_nth_call_fails(void)
{
	hsa_signal_t signal;

	standin()->fail("any:2");
	OK(hsa_signal_create(0, 0, NULL, &signal));
	CHECK(hsa_amd_agents_allow_access(1, gpus, NULL, host) ==
	      HSA_STATUS_ERROR_OUT_OF_RESOURCES);
	OK(hsa_signal_create(0, 0, NULL, &signal));
	standin()->fail("signal_create:1+");
	OK(hsa_amd_agents_allow_access(1, gpus, NULL, host));
	CHECK(hsa_signal_create(0, 0, NULL, &signal) && hsa_signal_create(0, 0, NULL, &signal));
}
