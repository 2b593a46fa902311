/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A place to sleep until something changes. It orders nothing for ThreadSanitizer.
 *
 * The sleeper calls event_prepare(), tests its condition, then calls event_sleep(). The waker
 * changes the condition, then calls event_post(). Both update the word with a locked instruction,
 * a full barrier on x86_64, so either the sleeper sees the change or the waker sees the sleeper.
 */
#ifndef STANDIN_EVENT_H
#define STANDIN_EVENT_H

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FOREVER UINT64_MAX

struct event {
	_Atomic uint32_t word; /* odd while a thread may be asleep */
};

static inline struct timespec timespec_from_ns(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / 1000000000), (long)(ns % 1000000000) };
}

static inline uint32_t event_prepare(struct event *event)
{
	uint32_t word = atomic_fetch_or_explicit(&event->word, 1, memory_order_relaxed);

	atomic_signal_fence(memory_order_seq_cst);
	return word | 1;
}

static inline void event_sleep(struct event *event, uint32_t prepared, uint64_t timeout_ns)
{
	struct timespec timeout = timespec_from_ns(timeout_ns);

	syscall(SYS_futex, &event->word, FUTEX_WAIT_PRIVATE, prepared,
		timeout_ns == FOREVER ? NULL : &timeout);
}

static inline void event_post(struct event *event)
{
	atomic_signal_fence(memory_order_seq_cst);
	uint32_t word = atomic_load_explicit(&event->word, memory_order_relaxed);

	while (!atomic_compare_exchange_weak_explicit(&event->word, &word, (word | 1) + 1,
						      memory_order_relaxed, memory_order_relaxed))
		;
	if (word & 1)
		syscall(SYS_futex, &event->word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

#endif
