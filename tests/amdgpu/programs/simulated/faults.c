/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Each fault gives a clear message, and none hangs.
 *
 * FLAGS: -g
 *
 * RUN: kernel_traps
 * FAILS: yes
 * STDERR: GPU queue error in kernel \w*kernel_traps\w*: HSA_STATUS_ERROR_EXCEPTION
 * RUN: kernel_reads_wild_address
 * FAILS: yes
 * STDERR: GPU memory fault in kernel \w*kernel_reads_wild_address\w* at address 0x
 * STDERR: nearest.*\bsamples\b
 * RUN: queue_fails_among_many_threads
 * FAILS: yes
 * STDERR: GPU queue error in kernel \w*region_run
 * RUN: copy_in_fails
 * FAILS: yes
 * STDERR: copy of 20000 bytes from host to device failed
 * RUN: copy_out_fails
 * FAILS: yes
 * STDERR: copy of 20000 bytes from device to host failed
 * RUN: copy_is_refused
 * FAILS: yes
 * STDERR: cannot start a copy: HSA_STATUS_ERROR_OUT_OF_RESOURCES
 * RUN: shared_copy_fails_under_waiters
 * FAILS: yes
 * STDERR: copy .* failed|another thread failed to copy
 * RUN: deferred_copy_fails
 * FAILS: yes
 * STDERR: copy of 20000 bytes from device to host failed
 * RUN: routine_returns_an_error
 * STDERR: copy of 20000 bytes from host to device failed
 * RUN: too_much_lds
 * FAILS: yes
 * STDERR: needs \d+ bytes of LDS
 * RUN: recursion
 * ENV: LIBOMPTARGET_STACK_SIZE=131056
 * RUN: recursion
 * ENV: LIBOMPTARGET_STACK_SIZE=128K
 * FAILS: yes
 * STDERR: LIBOMPTARGET_STACK_SIZE is 131072, but kernel \w+ can have at most 131056 bytes
 * RUN: child_of_fork_is_refused
 * STDERR: cannot be used in the child of a fork
 * RUN: rows_are_copied_without_sdma
 * ENV: HSA_STANDIN_FAIL=copy_rect:1+
 *
 * FLAGS: -fopenmp-extensions
 */
#include <sys/wait.h>

#include "scenarios.h"

static int samples[5000];

static void kernel_traps(void)
{
	require_gpu();
#pragma omp target
	__builtin_trap();
}

static void kernel_reads_wild_address(void)
{
	long far = 1L << 30;

	require_gpu();
	CHECK(!OFFRAMP_FUNCTION(offramp_trim)(omp_get_default_device()));
#pragma omp target map(tofrom : samples)
	samples[0] = samples[far];
}

static void region_run(void)
{
#pragma omp target map(tofrom : samples)
#pragma omp atomic
	samples[0]++;
}

static void region_with_fault(const char *point)
{
	require_gpu();
	standin()->fail(point);
	region_run();
}

static void threads_with_fault(const char *point)
{
	require_gpu();
	standin()->fail(point);
#pragma omp parallel num_threads(6)
	for (;;)
		region_run();
}

static void queue_fails_among_many_threads(void)
{
	threads_with_fault("queue:20");
}

static void copy_in_fails(void)
{
	region_with_fault("copy:1");
}

static void copy_out_fails(void)
{
	region_with_fault("copy:2");
}

static void copy_is_refused(void)
{
	region_with_fault("copy_submit:2");
}

static void shared_copy_fails_under_waiters(void)
{
	threads_with_fault("copy:1");
}

static void deferred_copy_fails(void)
{
	require_gpu();
	standin()->fail("copy:2");
#pragma omp target map(tofrom : samples) nowait
	samples[0]++;
#pragma omp taskwait
}

/* The stream is usable afterwards. */
static void routine_returns_an_error(void)
{
	int gpu = omp_get_default_device(), host = omp_get_initial_device();
	void *memory = omp_target_alloc(sizeof(samples), gpu);

	require_gpu();
	standin()->fail("copy");
	CHECK(omp_target_memcpy(memory, samples, sizeof(samples), 0, 0, gpu, host) != 0);
	CHECK(omp_target_memcpy(memory, samples, sizeof(samples), 0, 0, gpu, host) == 0);
	omp_target_free(memory, gpu);
}

static void too_much_lds(void)
{
	require_gpu();
#pragma omp target ompx_dyn_cgroup_mem(100000)
	;
}

#pragma omp declare target
static int leaves(int depth)
{
	return depth ? leaves(depth - 1) + leaves(depth / 2) : 1;
}
#pragma omp end declare target

static void recursion(void)
{
	int value = 3;

	require_gpu();
#pragma omp target map(tofrom : value)
	value = leaves(value);
	CHECK(value == 6 && last_dispatch().stack == 131056);
}

static void child_of_fork_is_refused(void)
{
	int status;

	require_gpu();
	if (!fork()) {
		region_run();
		_Exit(0);
	}
	CHECK(wait(&status) > 0 && status != 0);
}

static void rows_are_copied_without_sdma(void)
{
	static int matrix[20][20];

#pragma omp target data map(tofrom : matrix)
	{
		matrix[9][2] = matrix[9][3] = 1;
#pragma omp target update to(matrix[0 : 10][0 : 3])
	}
	CHECK(matrix[9][2] == 1 && matrix[9][3] == 0);
}

SCENARIOS(kernel_traps, kernel_reads_wild_address, queue_fails_among_many_threads, copy_in_fails,
	  copy_out_fails, copy_is_refused, shared_copy_fails_under_waiters, deferred_copy_fails,
	  routine_returns_an_error, too_much_lds, recursion, child_of_fork_is_refused,
	  rows_are_copied_without_sdma)
