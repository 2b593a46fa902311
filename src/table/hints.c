/* SPDX-License-Identifier: Apache-2.0 */
#include "table/hints.h"

#include "base/alloc.h"
#include "base/failure.h"
#include "base/rcu.h"

#define FIRST_BUCKETS 64
#define REFUSAL_RATIO 64 /* buckets for each refused entry before the index grows */

static size_t index_buckets(const struct hint_index *index)
{
	return (size_t)1 << (64 - index->shift);
}

static struct hint_index *index_create(size_t buckets)
{
	struct hint_index *index = mem_zalloc(sizeof(*index) + buckets * sizeof(index->buckets[0]));

	if (index)
		index->shift = 64 - size_log2(buckets);
	return index;
}

int hints_init(struct hints *hints)
{
	struct hint_index *index = index_create(FIRST_BUCKETS);

	atomic_init(&hints->index, index);
	return index ? 0 : failure_host_memory();
}

static uint64_t slot_value(const struct entry *entry, uint16_t tag)
{
	return (uint64_t)(uintptr_t)entry << HINT_TAG_BITS | tag;
}

bool hints_add(struct hints *hints, struct entry *entry)
{
	struct hint_index *index = hints_index(hints);
	uint16_t tag;
	struct hint_bucket *bucket = hint_bucket(index, entry->node.begin, &tag);

	if ((uintptr_t)entry >> (64 - HINT_TAG_BITS))
		return false;
	for (int i = 0; i < HINT_SLOTS; i++) {
		uint64_t slot = atomic_load_explicit(&bucket->slots[i], memory_order_relaxed);

		/* The release pairs with the acquire in hint_index_find(). */
		if (!slot && atomic_compare_exchange_strong_explicit(
				     &bucket->slots[i], &slot, slot_value(entry, tag),
				     memory_order_release, memory_order_relaxed))
			return false;
	}
	return atomic_fetch_add_explicit(&index->refused, 1, memory_order_relaxed) ==
	       index_buckets(index) / REFUSAL_RATIO;
}

/* An entry's creator and a grower may both have added it. */
void hints_remove(struct hints *hints, struct entry *entry)
{
	uint16_t tag;
	struct hint_bucket *bucket = hint_bucket(hints_index(hints), entry->node.begin, &tag);

	for (int i = 0; i < HINT_SLOTS; i++)
		if (atomic_load_explicit(&bucket->slots[i], memory_order_relaxed) ==
		    slot_value(entry, tag))
			atomic_store_explicit(&bucket->slots[i], 0, memory_order_relaxed);
}

/* Refusals also add up, slowly, in an index that is large enough. */
static bool index_crowded(const struct hint_index *index)
{
	unsigned int used = 0;

	for (int b = 0; b < FIRST_BUCKETS; b++)
		for (int i = 0; i < HINT_SLOTS; i++)
			used += !!atomic_load_explicit(&index->buckets[b].slots[i],
						       memory_order_relaxed);
	return used >= FIRST_BUCKETS * HINT_SLOTS / 4;
}

/* Nobody else replaces the index meanwhile: hints_add() elects one grower for each. */
bool hints_grow(struct hints *hints)
{
	struct hint_index *old = hints_index(hints);
	struct hint_index *new = index_crowded(old) ? index_create(2 * index_buckets(old)) : NULL;

	if (!new) {
		atomic_store_explicit(&old->refused, 0, memory_order_relaxed);
		return false;
	}
	/* The release pairs with the acquire in hints_index(). */
	atomic_exchange_explicit(&hints->index, new, memory_order_acq_rel);
	rcu_free(old);
	rcu_flush();
	return true;
}
