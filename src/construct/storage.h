/* SPDX-License-Identifier: Apache-2.0 */
/* Giving an item an entry with storage: a new one, a dormant one, or a permanent one. */
#ifndef OFFRAMP_CONSTRUCT_STORAGE_H
#define OFFRAMP_CONSTRUCT_STORAGE_H

#include "base/rcu.h"
#include "construct/plan.h"
#include "table/attachments.h"

/* Under unified shared memory only `close` asks for a copy. */
static inline enum entry_kind storage_kind(const struct plan *plan, const struct item *item)
{
	return plan->shared_memory && !(item->type & MAP_CLOSE) ? ENTRY_ALIAS : ENTRY_COPY;
}

/* The copy is as aligned as the original, and so is its base, which may be a struct around it. */
static inline size_t storage_alignment(const struct item *item)
{
	return size_max(address_alignment(item->begin),
			item->base ? address_alignment(item->base) : 1);
}

/* Whether a dormant entry is just what the item would create. */
static inline bool storage_suits(const struct plan *plan, const struct item *item,
				 const struct entry *entry)
{
	return entry->node.begin == item->begin && entry->node.end == item->end &&
	       entry->kind == storage_kind(plan, item) &&
	       !(entry_delta(entry) & (storage_alignment(item) - 1));
}

/* Nothing is translated into shared memory, so there the base does not matter. */
static HOT_INLINE bool storage_has_base(const struct item *item, const struct entry *entry)
{
	return entry_has_base(entry, item->base) || entry_aliases(entry);
}

/* The creator forgets the entry's last life. */
static HOT_INLINE void storage_reset(const struct plan *plan, const struct item *item,
				     struct entry *entry)
{
	atomic_store_explicit(&entry->name, item->name, memory_order_relaxed);
	atomic_store_explicit(&entry->position, plan->scope.position, memory_order_relaxed);
	atomic_store_explicit(&entry->linked, false, memory_order_relaxed);
	atomic_store_explicit(&entry->kept, false, memory_order_relaxed);
	atomic_store_explicit(&entry->uses, 0, memory_order_relaxed);
	if (unlikely(entry->attachments))
		attachments_clear(entry);
}

/* Outside a read section. Returns -EAGAIN if an entry that overlaps came first. */
int storage_insert(struct plan *plan, const struct item *item, uint64_t share,
		   struct entry **created);
/* In a read section: whether some entry that is not dormant now overlaps the item. */
bool storage_appeared(const struct plan *plan, const struct item *item);
/* For the creator, in a read section, which these may leave for a while. The second does it all. */
int storage_rebase(struct plan *plan, const struct item *item, struct entry *entry);
int storage_prepare(struct plan *plan, const struct item *item, struct entry *entry);

/* Outside a read section. Returns -EEXIST, without a reason, if part of the range is present. */
int permanent_insert(struct table *table, struct range range, uintptr_t device,
		     enum entry_kind kind);
/* Returns the pinned, dead entry of that kind that starts at `begin`, for table_remove(). */
struct entry *permanent_kill(struct table *table, uintptr_t begin, enum entry_kind kind);

#endif
