/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A debt names its hop entry by address and serial, and holds no pin: a million rows may share one
 * hop, and the user may delete it. An entry's list is guarded by its latch; only the head is read
 * without it, to see whether there is anything to do.
 *
 * Data may form rings, but debts must not, or their hops would keep each other mapped. So the end
 * of a chain holds the debts for all its hops. If that end is itself a hop's entry, it takes no
 * debt on one that holds any. The heads are sequentially consistent: of two threads that would
 * close a ring, one sees the other.
 */
#include "construct/chain.h"

#include "base/alloc.h"
#include "base/rcu.h"
#include "construct/claim.h"
#include "construct/fault.h"
#include "construct/notify.h"

static struct debt *debts_of(const struct entry *entry)
{
	return atomic_load_explicit(&entry->debts, memory_order_seq_cst);
}

static void debts_set(struct entry *entry, struct debt *first)
{
	atomic_store_explicit(&entry->debts, first, memory_order_seq_cst);
}

/* Move the debt after `before`, or the first, to those that the plan returns. Under the latch. */
static void debt_take(struct plan *plan, struct entry *holder, struct debt *before)
{
	struct debt *debt = before ? before->next : debts_of(holder);

	if (before)
		before->next = debt->next;
	else
		debts_set(holder, debt->next);
	debt->next = plan->owed;
	plan->owed = debt;
}

static int debt_create(struct plan *plan, struct entry *holder, struct entry *hop,
		       const struct item *item)
{
	struct debt *debt = mem_alloc(sizeof(*debt));
	snapshot seen = state_read(&hop->state);
	int err;

	if (!debt)
		return failure_host_memory();
	err = state_join(&hop->state, SHARE_DYNAMIC, PHASE_LIVE, &seen);
	if (err) {
		mem_free(debt);
		return err == -EOVERFLOW ? fault_overflow(item) : 0; /* or it has been deleted */
	}
	*debt = (struct debt){ debts_of(holder), hop->node.begin, hop->node.end, hop->serial, 1 };
	debts_set(holder, debt);
	if ((state_read(&holder->state) & STATE_HOP) && debts_of(hop))
		debt_take(plan, holder, NULL);
	return 0;
}

static int debt_add(struct plan *plan, struct entry *holder, struct entry *hop,
		    const struct item *item)
{
	struct debt *debt;
	int err = 0;

	latch_enter(&holder->latch, LATCH_WRITER);
	for (debt = debts_of(holder); debt; debt = debt->next)
		if (debt->begin == hop->node.begin && debt->serial == hop->serial)
			break;
	/* A racing delete may have drained the holder, and collected its debts already. */
	if (debt)
		debt->uses++;
	else if (snapshot_phase(state_read(&holder->state)) <= PHASE_PERMANENT)
		err = debt_create(plan, holder, hop, item);
	latch_leave(&holder->latch, LATCH_WRITER);
	return err;
}

/* The claim at the end of the link's chain, given that of the next link's. */
static const struct claim *chain_end(const struct plan *plan, const struct link *link,
				     const struct claim *next_end)
{
	const struct item *pointee = &plan->items.at[link->pointee];

	if ((pointee->type & ITEM_HOP) && next_end && link[1].pointer == link->target)
		return next_end;
	return item_claim_of(plan, pointee);
}

static int link_keep(struct plan *plan, const struct link *link, const struct claim *holder)
{
	const struct item *item = &plan->items.at[link->container];
	const struct claim *hop = item_claim_of(plan, item);

	if (!hop || !hop->share || (hop->flags & CLAIM_NAMED) || !holder || holder == hop)
		return 0;
	return debt_add(plan, holder->entry, hop->entry, item);
}

/* A hop's own count is given back with the construct: its debts have taken theirs. */
static void item_keep(const struct plan *plan, const struct item *item)
{
	struct claim *claim = item_claim_of(plan, item);

	if (!claim || !claim->share)
		return;
	atomic_store_explicit(&claim->entry->kept, true, memory_order_relaxed);
	if (!(item->type & (ITEM_HOP | ITEM_LOOKUP)))
		claim->share &= ~item_count(item);
}

int plan_keep(struct plan *plan)
{
	const struct claim *holder = NULL;

	for (uint32_t i = plan->link_types & MAP_PTR_AND_OBJ ? plan->links.count : 0; i--;) {
		const struct link *link = &plan->links.at[i];
		int err;

		if (!(link->type & MAP_PTR_AND_OBJ))
			continue;
		holder = chain_end(plan, link, holder);
		if ((err = link_keep(plan, link, holder)))
			return err;
	}
	plan_for_each_item(plan, item)
		item_keep(plan, item);
	return 0;
}

/* With use_device_ptr, the exit is handed a device address in place of the pointer's. */
static bool debt_matches(const struct debt *debt, const struct link *link)
{
	return (link->type & MAP_RETURN_PARAM) ||
	       (debt->begin <= link->pointer && link->pointer < debt->end);
}

/* Then the matching enter named it too, and recorded no debt. */
static bool pointer_named(const struct plan *plan, uintptr_t pointer)
{
	const struct claim *claim;
	bool named;

	rcu_enter();
	claim = claim_find(plan, table_find(plan_table(plan), pointer, pointer + 1));
	named = claim && (claim->flags & CLAIM_NAMED);
	rcu_leave();
	return named;
}

static void debt_settle(struct plan *plan, struct entry *holder, const struct link *link)
{
	struct debt *debt, *before = NULL;

	latch_enter(&holder->latch, LATCH_WRITER);
	for (debt = debts_of(holder); debt && !debt_matches(debt, link); debt = debt->next)
		before = debt;
	if (debt && !--debt->uses)
		debt_take(plan, holder, before);
	latch_leave(&holder->latch, LATCH_WRITER);
}

void debts_settle(struct plan *plan)
{
	const struct claim *holder = NULL;

	for (uint32_t i = plan->links.count; i--;) {
		const struct link *link = &plan->links.at[i];

		holder = chain_end(plan, link, holder);
		if (holder && debts_of(holder->entry) && !pointer_named(plan, link->pointer))
			debt_settle(plan, holder->entry, link);
	}
}

void debts_collect_slow(struct plan *plan, struct entry *entry)
{
	latch_enter(&entry->latch, LATCH_WRITER);
	while (debts_of(entry))
		debt_take(plan, entry, NULL);
	latch_leave(&entry->latch, LATCH_WRITER);
}

static void debt_return(struct plan *plan, const struct debt *debt)
{
	struct claim claim = { .item = -1, .flags = CLAIM_DRAINED };
	struct table *table = plan_table(plan);
	snapshot seen = 0;
	enum drop drop;

	rcu_enter();
	claim.entry = table_find(table, debt->begin, debt->begin + 1);
	if (claim.entry) {
		seen = state_read(&claim.entry->state);
		if (state_join(&claim.entry->state, SHARE_PIN, PHASE_LIVE, &seen))
			claim.entry = NULL;
	}
	rcu_leave();
	if (!claim.entry)
		return;
	if ((seen & STATE_HOP) && claim.entry->serial == debt->serial)
		claim.share = SHARE_DYNAMIC;
	drop = entry_drop(claim.entry, claim.share, false, &seen);
	if (drop == DROP_PINNED)
		table_unpin(table, claim.entry);
	if (drop != DROP_LAST)
		return;
	if (observe_active()) {
		notify_unmap(plan, &claim, seen);
		notify_free(plan, &claim);
	}
	debts_collect(plan, claim.entry);
	table_finish(table, claim.entry);
}

void debts_return(struct plan *plan)
{
	while (plan->owed) {
		struct debt *debt = plan->owed;

		plan->owed = debt->next;
		debt_return(plan, debt);
		mem_free(debt);
	}
}
