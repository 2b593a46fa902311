/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Counts on the pointers that a data construct crosses on the way to its list item.
 *
 * Up to clang 21, map(s.p->q[:n]) maps s.p and s.p->q as well, in entries of their own if nothing
 * holds them. The user never named those, so no exit can be relied on to name them. Each is instead
 * counted on behalf of the list item, as a debt of its entry. A debt is returned when as many
 * exits as enters have come through the pointer, or when its holder is removed.
 */
#ifndef OFFRAMP_CONSTRUCT_CHAIN_H
#define OFFRAMP_CONSTRUCT_CHAIN_H

#include "construct/plan.h"

/* The last step of a successful enter: record the debts, and keep the counts of named entries. */
int plan_keep(struct plan *plan);
/* For an exit, before it drops its counts: one use less for each pointer that it comes through. */
void debts_settle(struct plan *plan);
void debts_collect_slow(struct plan *plan, struct entry *entry);
/* Give back the counts that the plan has collected, and those that this frees in turn. */
void debts_return(struct plan *plan);

/* The plan takes over the debts of an entry being removed. Others with a pin may be adding one. */
static HOT_INLINE void debts_collect(struct plan *plan, struct entry *entry)
{
	if (unlikely(!snapshot_alone(state_read(&entry->state)) ||
		     atomic_load_explicit(&entry->debts, memory_order_relaxed)))
		debts_collect_slow(plan, entry);
}

#endif
