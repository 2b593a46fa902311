/* SPDX-License-Identifier: Apache-2.0 */
#include "table/dormant.h"

#include "base/alloc.h"
#include "base/rcu.h"
#include "base/thread.h"

/*
 * A thread keeps LIST_BYTES, plus a few times the largest entry that it has released: a loop over
 * some large arrays then reuses their storage, while a stream of small ones hoards little.
 */
#define LIST_ENTRIES 8192
#define LIST_BYTES ((size_t)8 << 20)
#define LIST_LARGEST_TIMES 4
#define LIST_SWEPT 4

struct listing {
	struct table *table;
	struct entry *entry;
};

struct list {
	size_t oldest, count;
	size_t bytes, largest;
	struct listing ring[LIST_ENTRIES];
};

static _Thread_local struct list *own_list;
static _Thread_local struct thread_hook exit_hook;

static struct listing *list_at(struct list *list, size_t age)
{
	return &list->ring[(list->oldest + age) % LIST_ENTRIES];
}

static void listing_drop(struct list *list, struct listing listing)
{
	size_t weight = dormant_weight(listing.entry);
	enum unlist outcome = state_unlist(&listing.entry->state);

	list->bytes -= weight;
	if (outcome == UNLIST_BURIED) {
		rcu_free_cell(listing.entry);
		return;
	}
	dormant_refund(listing.table, weight);
	if (outcome == UNLIST_KILLED)
		table_remove(listing.table, listing.entry);
}

static void list_evict(struct list *list)
{
	struct listing oldest = *list_at(list, 0);

	list->oldest = (list->oldest + 1) % LIST_ENTRIES;
	list->count--;
	listing_drop(list, oldest);
}

/* Ranges that change each time kill their predecessors, which would push out useful entries. */
static void list_sweep(struct list *list)
{
	size_t first = list->count - size_min(list->count, LIST_SWEPT);

	for (size_t age = list->count; age-- > first;) {
		struct listing listing = *list_at(list, age);

		if (snapshot_dead(state_read(&listing.entry->state))) {
			*list_at(list, age) = *list_at(list, --list->count);
			listing_drop(list, listing);
		}
	}
}

static void list_destroy(void)
{
	while (own_list->count)
		list_evict(own_list);
	mem_free(own_list);
	own_list = NULL;
}

static struct list *list_get(void)
{
	if (own_list)
		return own_list;
	own_list = mem_alloc(sizeof(*own_list));
	if (!own_list)
		return NULL;
	own_list->oldest = own_list->count = own_list->bytes = own_list->largest = 0;
	thread_at_exit(&exit_hook, list_destroy);
	return own_list;
}

static bool table_charge(struct table *table, size_t weight)
{
	size_t bytes = atomic_load_explicit(&table->dormant_bytes, memory_order_relaxed);

	do {
		if (bytes + weight > table->dormant_limit)
			return false;
	} while (!atomic_compare_exchange_weak_explicit(&table->dormant_bytes, &bytes,
							bytes + weight, memory_order_relaxed,
							memory_order_relaxed));
	return true;
}

static bool list_has_room(const struct list *list, size_t weight)
{
	return list->count < LIST_ENTRIES &&
	       list->bytes + weight <= LIST_BYTES + LIST_LARGEST_TIMES * list->largest;
}

bool dormant_admit(struct table *table, struct entry *entry)
{
	size_t weight = dormant_weight(entry);
	struct list *list = weight <= table->dormant_limit ? list_get() : NULL;

	if (!list)
		return false;
	list_sweep(list);
	list->largest = size_max(list->largest, weight);
	while (!list_has_room(list, weight) || !table_charge(table, weight)) {
		if (!list->count)
			return false;
		list_evict(list);
	}
	*list_at(list, list->count++) = (struct listing){ table, entry };
	list->bytes += weight;
	state_list(&entry->state);
	return true;
}
