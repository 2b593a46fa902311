/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A reader-writer lock in 32 bits, free when zero. A writer takes the bit at once and then waits
 * for the readers inside to leave, so readers cannot starve it. Not recursive.
 */
#ifndef OFFRAMP_BASE_LATCH_H
#define OFFRAMP_BASE_LATCH_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

#define LATCH_WRITER 1U
#define LATCH_SLEEPERS 2U
#define LATCH_READER 4U

struct latch {
	_Atomic uint32_t word;
};

void latch_enter_slow(struct latch *latch, uint32_t share);
void latch_wake(struct latch *latch);

/* `share` is LATCH_READER or LATCH_WRITER. Succeeds only if nobody else is inside. */
static inline bool latch_try(struct latch *latch, uint32_t share)
{
	uint32_t unheld = 0;

	/* Pairs with the release in latch_leave(). */
	return atomic_compare_exchange_strong_explicit(&latch->word, &unheld, share,
						       memory_order_acquire, memory_order_relaxed);
}

/* In the child of a fork(), where the holders are gone. Returns whether there were any. */
static inline bool latch_reset(struct latch *latch)
{
	return atomic_load_explicit(&latch->word, memory_order_relaxed) &&
	       atomic_exchange_explicit(&latch->word, 0, memory_order_relaxed);
}

static inline void latch_enter(struct latch *latch, uint32_t share)
{
	if (unlikely(!latch_try(latch, share)))
		latch_enter_slow(latch, share);
}

static inline void latch_leave(struct latch *latch, uint32_t share)
{
	/* Pairs with the acquires in latch_try() and latch_enter_slow(). */
	if (unlikely(atomic_fetch_sub_explicit(&latch->word, share, memory_order_release) &
		     LATCH_SLEEPERS))
		latch_wake(latch);
}

#endif
