/* SPDX-License-Identifier: Apache-2.0 */
#include "construct/transfer.h"

#include "construct/fault.h"
#include "construct/notify.h"
#include "construct/traffic.h"
#include "table/attachments.h"

static HOT_INLINE int stretch_copy(struct plan *plan, const struct item *item, struct range stretch,
				   uint32_t direction)
{
	void *host = (void *)stretch.begin, *device = (void *)(stretch.begin + item->delta);
	size_t size = stretch.end - stretch.begin;
	int err;

	if (observe_active())
		notify_copy(plan, EVENT_COPY_BEGIN, item, stretch, direction);
	err = direction == MAP_TO ? bytes_copy(plan, device, host, size, direction) :
				    bytes_copy(plan, host, device, size, direction);
	if (observe_active())
		notify_copy(plan, EVENT_COPY_END, item, stretch, direction);
	return unlikely(err) ? fault_about(item, err, "copy") : 0;
}

struct range stretch_next(const struct entry *entry, struct range *range)
{
	const struct attachment *attached = attachment_first(entry, range->begin, range->end);
	struct range stretch = *range;

	range->begin = range->end;
	if (attached) {
		stretch.end = size_max(attached->address, stretch.begin);
		range->begin = attached->address + attached->size;
	}
	return stretch;
}

static NOINLINE int stretches_copy(struct plan *plan, const struct item *item, struct range range,
				   uint32_t direction)
{
	const struct entry *entry = item_claim_of(plan, item)->entry;
	int err = 0;

	while (!err && range.begin < range.end) {
		struct range stretch = stretch_next(entry, &range);

		if (stretch.begin < stretch.end)
			err = stretch_copy(plan, item, stretch, direction);
	}
	return err;
}

int range_copy(struct plan *plan, const struct item *item, struct range range, uint32_t direction)
{
	struct claim *claim = &plan->claims.at[item->claim];
	struct entry *entry = claim->entry;
	bool guarded = !(claim->flags & CLAIM_ALONE);
	int err;

	range.begin = size_max(range.begin, entry->node.begin);
	range.end = size_min(range.end, entry->node.end);
	if (range.begin >= range.end || entry_aliases(entry))
		return 0;
	if (guarded)
		latch_enter(&entry->latch, LATCH_READER);
	err = entry->attachments ? stretches_copy(plan, item, range, direction) :
				   stretch_copy(plan, item, range, direction);
	if (guarded && plan->stream)
		err = traffic_note(plan, claim) ?: err;
	if (guarded)
		latch_leave(&entry->latch, LATCH_READER);
	return err;
}

static int run_copy(struct plan *plan, struct claim *claim, uint32_t direction)
{
	const struct item *first;

	if (claim->run_item < 0)
		return 0;
	first = &plan->items.at[claim->run_item];
	claim->run_item = -1;
	return range_copy(plan, first, (struct range){ first->begin, claim->run_end }, direction);
}

/* Items of one name that touch, such as the elements of a mapped array, become one copy. */
static int run_extend(struct plan *plan, struct claim *claim, const struct item *item,
		      uint32_t direction)
{
	const struct item *first = claim->run_item < 0 ? NULL : &plan->items.at[claim->run_item];
	int err;

	if (first && first->name == item->name && first->begin <= item->begin &&
	    item->begin <= claim->run_end) {
		claim->run_end = size_max(claim->run_end, item->end);
		return 0;
	}
	err = run_copy(plan, claim, direction);
	claim->run_item = (int32_t)(item - plan->items.at);
	claim->run_end = item->end;
	return err;
}

static bool item_selected(const struct item *item, const struct claim *claim,
			  struct selection selection)
{
	return (item->type & selection.direction) && claim && claim->entry &&
	       ((claim->flags & selection.claim_flags) || (item->type & selection.type_flags)) &&
	       !(claim->flags & selection.claim_skipped);
}

int items_copy(struct plan *plan, struct selection selection)
{
	bool runs = plan->claim_flags & CLAIM_SEVERAL;
	int err = 0;

	if (runs)
		plan_for_each_claim(plan, claim)
			claim->run_item = -1;
	plan_for_each_item(plan, item) {
		struct claim *claim = item_claim_of(plan, item);

		if (!item_selected(item, claim, selection))
			continue;
		err = claim->flags & CLAIM_SEVERAL ?
			      run_extend(plan, claim, item, selection.direction) :
			      range_copy(plan, item, (struct range){ item->begin, item->end },
					 selection.direction);
		if (unlikely(err))
			return err;
	}
	for (uint32_t i = 0; runs && !err && i < plan->claims.count; i++)
		err = run_copy(plan, &plan->claims.at[i], selection.direction);
	return err;
}
