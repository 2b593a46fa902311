/* SPDX-License-Identifier: Apache-2.0 */
#include "base/latch.h"

#include "base/wait.h"

/* Wait until none of `bits` is set, and return the word. */
static uint32_t latch_await(struct latch *latch, uint32_t bits)
{
	for (unsigned int spins = 0;; spins++) {
		/* Pairs with the release in latch_leave(). */
		uint32_t word = atomic_load_explicit(&latch->word, memory_order_acquire);

		if (!(word & bits))
			return word;
		if (spins < SPIN_LIMIT)
			spin_pause();
		else if (atomic_compare_exchange_weak_explicit(
				 &latch->word, &word, word | LATCH_SLEEPERS, memory_order_relaxed,
				 memory_order_relaxed))
			futex_wait(&latch->word, word | LATCH_SLEEPERS);
	}
}

void latch_enter_slow(struct latch *latch, uint32_t share)
{
	uint32_t word;

	/* The acquire pairs with the release in latch_leave(). */
	do
		word = latch_await(latch, LATCH_WRITER);
	while (!atomic_compare_exchange_weak_explicit(&latch->word, &word, word + share,
						      memory_order_acquire, memory_order_relaxed));
	if (share == LATCH_WRITER)
		latch_await(latch, ~(LATCH_WRITER | LATCH_SLEEPERS));
}

void latch_wake(struct latch *latch)
{
	atomic_fetch_and_explicit(&latch->word, ~LATCH_SLEEPERS, memory_order_relaxed);
	futex_wake_all(&latch->word);
}
