/* SPDX-License-Identifier: Apache-2.0 */
#include "construct/resident.h"

#include <string.h>

#include "construct/claim.h"

/* Nothing is copied for these while the data stays present. */
#define RESIDENT_TYPES \
	(MAP_TO | MAP_FROM | MAP_TARGET_PARAM | MAP_IMPLICIT | MAP_CLOSE | MAP_PRESENT)

/* If the entry is among the first `count` loans, that one serves for this argument too. */
static bool loan_share(struct loans *loans, unsigned int count, struct entry *entry, bool counted)
{
	while (count--) {
		if (loan_noted(loans, count) == entry) {
			loan_note(loans, count, entry, counted || loan_counted(loans, count));
			return true;
		}
	}
	return false;
}

/* Returns how many loans it has noted, or -1. An attachment has no work unless a side is linked. */
static HOT_INLINE int arguments_note(struct plan *plan, const struct arguments *arguments,
				     void **word)
{
	struct hint_index *index = hints_index(&plan_table(plan)->hints);
	unsigned int count = 0;
	uint64_t filter = 0;

	for (size_t i = 0; i < arguments->count; i++) {
		uint64_t type = (uint64_t)arguments->types[i];
		size_t size = (size_t)arguments->sizes[i];
		struct entry *entry;
		snapshot seen;

		if (type & ~(uint64_t)RESIDENT_TYPES) {
			if (argument_is_value(type))
				*word++ = arguments->bases[i];
			else if (type != MAP_ATTACH)
				return -1;
			continue;
		}
		entry = table_find_whole(plan_table(plan), index, (uintptr_t)arguments->begins[i],
					 size);
		if (unlikely(!entry || entry_linked_flag(entry)))
			return -1;
		if (likely(type & MAP_TARGET_PARAM))
			*word++ = (void *)((uintptr_t)arguments->bases[i] + entry_delta(entry));
		seen = state_read(&entry->state);
		if (unlikely(!snapshot_lending(seen))) {
			if (snapshot_phase(seen) != PHASE_PERMANENT)
				return -1;
		} else if (likely(!(filter & claim_filter_bit(entry))) ||
			   !loan_share(&plan->loans, count, entry, size)) {
			if (unlikely(count == LOAN_SLOTS))
				return -1;
			filter |= claim_filter_bit(entry);
			loan_note(&plan->loans, count++, entry, size);
		}
	}
	plan->arguments.count = (uint32_t)(word - plan->arguments.at);
	return (int)count;
}

/* The full path finds these claims when it comes to their items. */
static COLD void claims_seed(struct plan *plan, uint32_t recalled)
{
	for (; recalled; recalled &= recalled - 1) {
		unsigned int slot = (unsigned int)__builtin_ctz(recalled);
		struct entry *entry = loan_noted(&plan->loans, slot);

		claim_init(&plan->claims.at[plan->claims.count++], entry,
			   loan_counted(&plan->loans, slot) ? SHARE_DYNAMIC : 0, CLAIM_NAMED, 0, 0);
		plan->claim_filter |= claim_filter_bit(entry);
	}
}

bool region_borrow(struct plan *plan, const struct arguments *arguments, bool word_first)
{
	int count;

	if (unlikely(arguments->count >= plan->arguments.capacity || !plan->claim_room ||
		     arguments->mappers || !arguments_complete(arguments) ||
		     plan->environment->attach_always))
		return false;
	plan->arguments.at[0] = NULL;
	count = arguments_note(plan, arguments, plan->arguments.at + word_first);
	if (count <= 0)
		return !count;
	plan->borrowed = (1U << count) - 1;
	loans_publish(&plan->loans, plan->borrowed);
	while (count--) {
		if (unlikely(!state_lending(
			    &loan_noted(&plan->loans, (unsigned int)count)->state))) {
			claims_seed(plan, loans_return(&plan->loans, plan->borrowed));
			plan->borrowed = 0;
			return false;
		}
	}
	inject_delay("resident_region");
	return true;
}

int region_reclaim(struct plan *plan, const struct arguments *arguments, uint32_t recalled)
{
	int err;

	claims_seed(plan, recalled);
	err = plan_add_arguments(plan, arguments, false);
	plan_for_each_item(plan, item) {
		plan_for_each_claim(plan, claim) {
			if (entry_contains(claim->entry, item->begin, item->end)) {
				item->claim = (int32_t)(claim - plan->claims.at);
				item->delta = entry_delta(claim->entry);
				claim->types |= item->type;
			}
		}
	}
	return err;
}

/* Returns the entry, pinned. */
static struct entry *range_pin_live(struct table *table, uintptr_t begin, size_t size)
{
	struct entry *entry;
	snapshot seen;

	rcu_enter();
	entry = table_find_whole(table, hints_index(&table->hints), begin, size);
	if (likely(entry)) {
		seen = state_read(&entry->state);
		if (unlikely(state_join(&entry->state, SHARE_PIN, PHASE_LIVE, &seen)))
			entry = NULL;
	}
	rcu_leave();
	return entry;
}

static bool range_update(struct table *table, char *host, size_t size, bool in)
{
	struct entry *entry = range_pin_live(table, (uintptr_t)host, size);
	char *device;
	bool plain;

	if (unlikely(!entry))
		return false;
	inject_delay("resident_update");
	device = (char *)((uintptr_t)host + entry_delta(entry));
	latch_enter(&entry->latch, LATCH_READER);
	plain = !entry->attachments && !inject_failure("copy");
	if (likely(plain && !entry_aliases(entry)))
		memcpy(in ? device : host, in ? host : device, size);
	latch_leave(&entry->latch, LATCH_READER);
	table_unpin(table, entry);
	return plain;
}

bool update_resident(struct environment *environment, const struct arguments *arguments)
{
	int64_t type;

	if (arguments->count != 1 || arguments->mappers || !arguments_complete(arguments))
		return false;
	type = arguments->types[0];
	return (type == MAP_TO || type == MAP_FROM) &&
	       range_update(&environment->table, arguments->begins[0], (size_t)arguments->sizes[0],
			    type == MAP_TO);
}
