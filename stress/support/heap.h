/* SPDX-License-Identifier: Apache-2.0 */
/* How much the process has allocated, whichever allocator it has. */
#ifndef OFFRAMP_STRESS_HEAP_H
#define OFFRAMP_STRESS_HEAP_H

#include <malloc.h>
#include <unistd.h>

#include "base/rcu.h"

extern size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static inline long heap_bytes(void)
{
	struct mallinfo2 info;

	if (__sanitizer_get_current_allocated_bytes)
		return (long)__sanitizer_get_current_allocated_bytes();
	info = mallinfo2();
	return (long)(info.uordblks + info.hblkhd);
}

/* The same, once the reclaimer has freed what this thread and those that ended have retired. */
static inline long heap_bytes_settled(void)
{
	rcu_flush();
	while (rcu_backlog())
		usleep(200);
	return heap_bytes();
}

#endif
