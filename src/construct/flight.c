/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A helper finds the plan through the entry's `owner`, which may be stale. Plans are never freed,
 * so it can try for a reference, and then check that the entry is still in that plan's flight. The
 * reference keeps the plan, and with it the stream's mark, from being reused.
 *
 * Once drains are announced, or the plan is parked, the stream and the claims are used only under
 * the plan's latch.
 */
#include "construct/flight.h"

#include "base/rcu.h"
#include "construct/enter.h"
#include "construct/exit.h"
#include "construct/traffic.h"

static void claim_announce(struct plan *plan, const struct claim *claim)
{
	if (!plan->flown) {
		plan->flown = true;
		/* Pairs with the acquire in plan_try_get(). */
		atomic_store_explicit(&plan->references, 1, memory_order_release);
	}
	atomic_store_explicit(&claim->entry->owner, plan, memory_order_relaxed);
	state_announce(&claim->entry->state);
}

void flight_announce_fills(struct plan *plan)
{
	plan_for_each_claim(plan, claim) {
		if ((claim->flags & (CLAIM_CREATED | CLAIM_DRAINED)) != CLAIM_CREATED ||
		    snapshot_phase(state_read(&claim->entry->state)) != PHASE_FILLING)
			continue;
		claim->flags &= ~CLAIM_ALONE;
		claim_announce(plan, claim);
	}
}

void flight_announce_drains(struct plan *plan)
{
	latch_enter(&plan->latch, LATCH_WRITER);
	plan_for_each_claim(plan, claim)
		if (claim->flags & CLAIM_DRAINED)
			claim_announce(plan, claim);
	latch_leave(&plan->latch, LATCH_WRITER);
}

static void transitions_complete(struct plan *plan, int err)
{
	traffic_end(plan);
	if (err)
		plan_fail(plan, err);
	if (plan->claim_flags & CLAIM_CREATED)
		claims_publish(plan, plan->error ? PHASE_FAILED : PHASE_LIVE);
	if (plan->claim_flags & CLAIM_DRAINED)
		drains_finish(plan);
	plan->landed = true;
}

void flight_land(struct plan *plan)
{
	latch_enter(&plan->latch, LATCH_WRITER);
	if (!plan->landed)
		transitions_complete(plan, plan_sync(plan));
	atomic_store_explicit(&plan->parked, false, memory_order_relaxed);
	latch_leave(&plan->latch, LATCH_WRITER);
}

bool flight_poll(struct plan *plan)
{
	bool landed;

	if (!latch_try(&plan->latch, LATCH_WRITER))
		return false;
	if (!plan->landed) {
		int err = plan->environment->device->ops->stream_poll(plan->stream);

		if (err && err != -EAGAIN)
			plan_fail(plan, err);
		if (err != -EAGAIN)
			transitions_complete(plan, err ? plan_sync(plan) : 0);
	}
	landed = plan->landed;
	latch_leave(&plan->latch, LATCH_WRITER);
	return landed;
}

bool flight_park(struct plan *plan)
{
	/* Pairs with the acquire in plan_parked_copying(). */
	atomic_store_explicit(&plan->parked, true, memory_order_release);
	return !flight_poll(plan);
}

static bool plan_parked_copying(const struct plan *plan, const struct entry *entry)
{
	/* Pairs with the release in flight_park(). */
	if (!atomic_load_explicit(&plan->parked, memory_order_acquire))
		return false;
	plan_for_each_claim(plan, claim)
		if (claim->entry == entry)
			return claim->flags & CLAIM_COPYING;
	return false;
}

void flights_land_copying(const struct entry *entry)
{
	for (struct plan *plan = plan_newest(); plan; plan = plan->older) {
		if (!latch_try(&plan->latch, LATCH_WRITER))
			continue;
		if (plan_parked_copying(plan, entry))
			transitions_complete(plan, plan_sync(plan));
		latch_leave(&plan->latch, LATCH_WRITER);
	}
}

static bool plan_try_get(struct plan *plan)
{
	unsigned int references = atomic_load_explicit(&plan->references, memory_order_relaxed);

	/* The acquire pairs with the release in claim_announce(). */
	while (references && !atomic_compare_exchange_weak_explicit(
				     &plan->references, &references, references + 1,
				     memory_order_acquire, memory_order_relaxed))
		continue;
	return references;
}

void flight_put(struct plan *plan)
{
	/* Pairs with itself: the last one to leave sees that the others are done with the plan. */
	if (atomic_fetch_sub_explicit(&plan->references, 1, memory_order_acq_rel) == 1) {
		plan_adopt(plan);
		plan_put(plan);
	}
}

static void fill_complete(struct plan *plan, struct entry *entry)
{
	const struct offramp_plugin *ops = plan->environment->device->ops;
	struct table *table = plan_table(plan);

	if (!ops->stream_wait_mark(plan->stream)) {
		state_advance(&entry->state, PHASE_FILLING, PHASE_LIVE);
	} else if (state_advance(&entry->state, PHASE_FILLING, PHASE_FAILED)) {
		rcu_enter();
		table_unlink(table, entry);
		rcu_leave();
	}
}

static void flight_help(struct entry *entry, enum phase phase)
{
	struct plan *plan = atomic_load_explicit(&entry->owner, memory_order_relaxed);
	snapshot seen;

	if (!plan_try_get(plan))
		return;
	seen = state_read(&entry->state);
	if (snapshot_phase(seen) == phase && (seen & STATE_FLIGHT) &&
	    atomic_load_explicit(&entry->owner, memory_order_relaxed) == plan) {
		if (phase == PHASE_FILLING)
			fill_complete(plan, entry);
		else
			flight_land(plan);
	}
	flight_put(plan);
}

enum phase entry_await(struct entry *entry, enum phase phase)
{
	for (;;) {
		enum phase now = snapshot_phase(state_wait(&entry->state, phase));

		if (now > phase)
			return now;
		flight_help(entry, now);
	}
}
