/* SPDX-License-Identifier: Apache-2.0 */
#include "construct/traffic.h"

#include <time.h>

#include "construct/flight.h"

/* Each plan that is counted holds a pin, and there are fewer pins than this. */
#define TRAFFIC_AWAITED 0x8000U
#define TRAFFIC_POLL_NS 20000

int traffic_note(struct plan *plan, struct claim *claim)
{
	_Atomic uint16_t *traffic = &claim->entry->traffic;

	/* Nothing is attached inside an entry that is draining. */
	if (claim->flags & (CLAIM_COPYING | CLAIM_DRAINED))
		return 0;
	if (atomic_load_explicit(traffic, memory_order_relaxed) & TRAFFIC_AWAITED)
		return plan_sync(plan);
	atomic_fetch_add_explicit(traffic, 1, memory_order_relaxed);
	claim->flags |= CLAIM_COPYING;
	plan->claim_flags |= CLAIM_COPYING;
	return 0;
}

void traffic_end(struct plan *plan)
{
	if (!(plan->claim_flags & CLAIM_COPYING))
		return;
	plan_for_each_claim(plan, claim) {
		/* Pairs with the acquire in traffic_exclude(). */
		if (claim->flags & CLAIM_COPYING)
			atomic_fetch_sub_explicit(&claim->entry->traffic, 1, memory_order_release);
		claim->flags &= ~CLAIM_COPYING;
	}
	plan->claim_flags &= ~CLAIM_COPYING;
}

/* It polls, since a plan that is counted now may be left to libomp at any later time. */
int traffic_exclude(struct plan *plan, struct entry *entry)
{
	for (;;) {
		uint16_t seen;
		int err;

		latch_enter(&entry->latch, LATCH_WRITER);
		/* Pairs with the release in traffic_end(). */
		seen = atomic_load_explicit(&entry->traffic, memory_order_acquire);
		if (likely(!(seen & ~TRAFFIC_AWAITED))) {
			atomic_store_explicit(&entry->traffic, 0, memory_order_relaxed);
			return 0;
		}
		atomic_fetch_or_explicit(&entry->traffic, TRAFFIC_AWAITED, memory_order_relaxed);
		latch_leave(&entry->latch, LATCH_WRITER);
		if ((err = plan_sync(plan)))
			return err;
		flights_land_copying(entry);
		nanosleep(&(struct timespec){ .tv_nsec = TRAFFIC_POLL_NS }, NULL);
	}
}
