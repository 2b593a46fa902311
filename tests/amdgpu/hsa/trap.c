/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A fault inside a twin ends that kernel. A fault of the host on device memory is a breach. Any
 * other goes to whoever handled the signal before.
 */
#include "trap.h"

#include <setjmp.h>
#include <signal.h>

#include "memory.h"

static struct sigaction previous[NSIG];
static _Thread_local sigjmp_buf *volatile kernel_exit;
static _Thread_local void *volatile fault_address;

static void trap_handle(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (kernel_exit) {
		fault_address = info->si_addr;
		siglongjmp(*kernel_exit, number == SIGSEGV ? TRAP_MEMORY : TRAP_INSTRUCTION);
	}
	REQUIRE(10, !memory_is_device(info->si_addr), "the host touches device memory at %p",
		info->si_addr);
	sigaction(number, &previous[number], NULL);
}

void trap_install(void)
{
	struct sigaction action = { .sa_sigaction = trap_handle,
				    .sa_flags = SA_SIGINFO | SA_NODEFER };

	sigaction(SIGSEGV, &action, &previous[SIGSEGV]);
	sigaction(SIGILL, &action, &previous[SIGILL]);
}

enum trap trap_run(void (*body)(void *data), void *data, void **address)
{
	sigjmp_buf exit;
	int trap = sigsetjmp(exit, 0);

	if (!trap) {
		kernel_exit = &exit;
		body(data);
	}
	kernel_exit = NULL;
	*address = fault_address;
	return trap;
}
