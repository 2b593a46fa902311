/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Finding, joining and creating the entries that a plan's items lie in.
 *
 * The caller is inside a read section. A claim may leave it for a while, to wait or to allocate,
 * and may add items: hold indices across the call, not pointers.
 *
 * Claiming waits only for DRAINING entries and for devices, never for another thread's claims, so
 * constructs may name the same entries in any order.
 */
#ifndef OFFRAMP_CONSTRUCT_CLAIM_H
#define OFFRAMP_CONSTRUCT_CLAIM_H

#include "construct/plan.h"

/* Returns 0 also if the item is absent and may be. */
int item_claim_slow(struct plan *plan, uint32_t index);
struct claim *claim_find(const struct plan *plan, const struct entry *entry);
/* Add an item for a range that must not be created, and pin its entry if it is present. */
int range_pin(struct plan *plan, uintptr_t begin, size_t size, int32_t *index);

static HOT_INLINE uint64_t claim_filter_bit(const struct entry *entry)
{
	return UINT64_C(1) << (address_hash((uintptr_t)entry) >> 58);
}

/* There must be room. */
static HOT_INLINE void claim_append(struct plan *plan, struct item *item, struct entry *entry,
				    uint64_t share, uint32_t flags)
{
	struct claim *claim = &plan->claims.at[plan->claims.count];

	claim->entry = entry;
	claim->share = share;
	claim->flags = flags;
	claim->types = item->type;
	claim->item = (int32_t)(item - plan->items.at);
	item->claim = (int32_t)plan->claims.count++;
	item->delta = entry->delta;
	plan->claim_filter |= claim_filter_bit(entry);
	plan->claim_flags |= flags;
	if (unlikely(atomic_load_explicit(&entry->linked, memory_order_relaxed)))
		plan->claim_flags |= CLAIM_LINKED;
}

/*
 * The common case is inline: a plain item at the start of a live entry that no earlier item named.
 * `taken` is the count to take with the pin, and `owed` the one to give back later.
 */
static HOT_INLINE int item_claim(struct plan *plan, uint32_t index, uint64_t taken, uint64_t owed)
{
	const uint32_t special = MAP_HOLD | ITEM_MEMBER | ITEM_HOP | ITEM_LOOKUP;
	struct item *item = &plan->items.at[index];
	struct entry *entry;
	snapshot seen;

	if (unlikely((item->type & special) || plan->claims.count >= plan->claim_room ||
		     plan->index_mask))
		return item_claim_slow(plan, index);
	entry = hints_find(&plan_table(plan)->hints, item->begin);
	if (unlikely(!entry || item->end > entry->node.end ||
		     (plan->claim_filter & claim_filter_bit(entry))))
		return item_claim_slow(plan, index);
	seen = state_read(&entry->state);
	if (unlikely(state_join(&entry->state, taken | SHARE_PIN, PHASE_LIVE, &seen)))
		return item_claim_slow(plan, index);
	claim_append(plan, item, entry, owed, CLAIM_NAMED);
	return 0;
}

#endif
