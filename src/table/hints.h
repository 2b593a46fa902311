/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A lossy hash index from an entry's first address to the entry, in front of the skiplist. Most
 * map clauses name data from its start, and then cost one bucket instead of a search.
 *
 * - A miss proves nothing, and a hit may be dead. Lookups never write.
 * - Only a holder of a pin adds an entry, and the last pin's holder removes it before retiring it.
 * - Growing publishes an empty index, which the grower then refills.
 *
 * Every call but init and grow is made inside an RCU read section.
 */
#ifndef OFFRAMP_TABLE_HINTS_H
#define OFFRAMP_TABLE_HINTS_H

#include "table/entry.h"

#define HINT_SLOTS 8
#define HINT_TAG_BITS 16

struct hint_bucket {
	_Atomic uint64_t slots[HINT_SLOTS]; /* the entry's address above a tag, or 0 */
} CACHE_ALIGNED;

struct hint_index {
	unsigned int shift; /* 64 - log2(buckets) */
	atomic_size_t refused CACHE_ALIGNED; /* entries that found their bucket full */
	struct hint_bucket buckets[];
};

struct hints {
	struct hint_index *_Atomic index;
};

int hints_init(struct hints *hints);
/* Returns true to the one caller who should grow the index. */
bool hints_add(struct hints *hints, struct entry *entry);
void hints_remove(struct hints *hints, struct entry *entry);
/* Returns true if the index was replaced, and needs refilling. */
bool hints_grow(struct hints *hints);

static HOT_INLINE struct hint_index *hints_index(const struct hints *hints)
{
	/* Pairs with the exchange in hints_grow(). */
	return atomic_load_explicit(&hints->index, memory_order_acquire);
}

static HOT_INLINE struct hint_bucket *hint_bucket(struct hint_index *index, uintptr_t begin,
						  uint16_t *tag)
{
	uint64_t hash = address_hash(begin);

	/* One multiplication alone clusters addresses at some even spacings. */
	hash = address_hash(hash ^ (hash >> 32));
	*tag = (uint16_t)(hash >> HINT_TAG_BITS) | 1;
	return &index->buckets[hash >> index->shift];
}

static HOT_INLINE struct entry *hint_index_find(struct hint_index *index, uintptr_t begin)
{
	uint16_t tag;
	const struct hint_bucket *bucket = hint_bucket(index, begin, &tag);

	for (int i = 0; i < HINT_SLOTS; i++) {
		/* Pairs with the release in hints_add(). */
		uint64_t slot = atomic_load_explicit(&bucket->slots[i], memory_order_acquire);
		struct entry *entry = (struct entry *)(uintptr_t)(slot >> HINT_TAG_BITS);

		if ((uint16_t)slot == tag && likely(entry->node.begin == begin))
			return entry;
	}
	return NULL;
}

#endif
