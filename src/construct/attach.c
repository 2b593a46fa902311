/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A record and its device write are made together under the container's latch, unless this
 * construct created the container and nobody else can reach it yet.
 *
 * On an asynchronous device the write lands later. A thread that finds the record must not launch
 * before then. If this construct created the pointee, that thread waits for the pointee anyway;
 * otherwise the latch is kept until the write has landed.
 */
#include "construct/attach.h"

#include "construct/claim.h"
#include "construct/fault.h"
#include "construct/flight.h"
#include "construct/notify.h"
#include "construct/transfer.h"
#include "table/attachments.h"

/* The container whose latch is held, across a run of its pointers. */
struct writer {
	struct entry *entry;
	bool must_land;
};

static bool item_created(const struct plan *plan, int32_t index)
{
	const struct claim *claim = item_claim_of(plan, &plan->items.at[index]);

	return claim && (claim->flags & CLAIM_CREATED);
}

/* Most such pointers are locals that are not mapped, and one search rules out their neighbours. */
static int link_resolve(struct plan *plan, struct link *link, struct range *gap)
{
	uintptr_t end = link->pointer + link->size;
	int32_t container;
	int err;

	if ((gap->begin <= link->pointer && end <= gap->end) ||
	    !table_search(plan_table(plan), link->pointer, end, gap))
		return 0;
	err = range_pin(plan, link->pointer, link->size, &container);
	if (!err && link->pointee < 0)
		err = range_pin(plan, link->target, 0, &link->pointee);
	if (!err)
		link->container = container;
	return err;
}

int links_resolve(struct plan *plan)
{
	struct range gap = { 0, 0 };
	int err = 0;

	for (uint32_t i = 0; !err && i < plan->links.count; i++)
		if (plan->links.at[i].type & MAP_ATTACH)
			err = link_resolve(plan, &plan->links.at[i], &gap);
	return err;
}

static int writer_finish(struct plan *plan, struct writer *writer)
{
	int err = writer->must_land ? plan_sync(plan) : 0;

	if (writer->entry)
		latch_leave(&writer->entry->latch, LATCH_WRITER);
	*writer = (struct writer){ NULL, false };
	return err;
}

/* A descriptor's other fields go with its pointer. */
static int pointer_write(struct plan *plan, const struct link *link,
			 const struct attachment *wanted)
{
	const struct item *container = &plan->items.at[link->container];
	struct range range = { link->pointer, link->pointer + link->size };
	char *device = (char *)(link->pointer + container->delta);
	int err;

	if (observe_active())
		notify_attach(plan, EVENT_COPY_BEGIN, link, range);
	err = bytes_copy(plan, device, &wanted->value, sizeof(void *), MAP_TO);
	if (!err && link->size > sizeof(void *))
		err = bytes_copy(plan, device + sizeof(void *),
				 (const char *)link->pointer + sizeof(void *),
				 link->size - sizeof(void *), MAP_TO);
	if (observe_active())
		notify_attach(plan, EVENT_COPY_END, link, range);
	return err ? fault_about(&plan->items.at[link->pointee], err, "attach") : 0;
}

/* A pointer to data that is absent is not attached: it keeps, or gets back, the host's value. */
static int link_write(struct plan *plan, const struct link *link, struct entry *entry,
		      const struct attachment *wanted)
{
	int err = 0;

	if (plan->items.at[link->pointee].claim == CLAIM_ABSENT)
		attachment_forget(entry, link->pointer);
	else
		err = attachment_set(entry, wanted);
	return err ?: pointer_write(plan, link, wanted);
}

/* For a link of which neither side is new: whether the device's pointer is out of date. */
static bool link_stale(const struct plan *plan, const struct link *link, struct entry *entry,
		       const struct attachment *wanted, const struct writer *writer)
{
	const struct attachment *recorded;
	bool stale;

	if (writer->entry != entry)
		latch_enter(&entry->latch, LATCH_READER);
	recorded = attachment_first(entry, link->pointer, link->pointer + 1);
	if (plan->items.at[link->pointee].claim == CLAIM_ABSENT)
		stale = recorded;
	else
		stale = !recorded || recorded->value != wanted->value;
	if (writer->entry != entry)
		latch_leave(&entry->latch, LATCH_READER);
	return stale;
}

/* ATTACH acts only when both sides are present and one is new, unless it says `always`. */
static bool link_applies(const struct plan *plan, const struct link *link, bool fresh)
{
	if (plan->items.at[link->pointee].claim == CLAIM_ABSENT)
		return !(link->type & (MAP_ATTACH | MAP_LITERAL));
	return !(link->type & MAP_ATTACH) || fresh || (link->type & MAP_ALWAYS) ||
	       plan->environment->attach_always;
}

static uintptr_t link_value(const struct plan *plan, const struct link *link)
{
	const struct item *pointee = &plan->items.at[link->pointee];
	uintptr_t base = pointee->base;

	if (link->type & MAP_ATTACH)
		memcpy(&base, (const void *)link->pointer, sizeof(base));
	return base + pointee->delta;
}

static int link_attach(struct plan *plan, const struct link *link, const struct claim *claim,
		       struct writer *writer)
{
	struct attachment wanted = { link->pointer, link_value(plan, link), link->size };
	bool fresh = (claim->flags & CLAIM_CREATED) || item_created(plan, link->pointee);
	struct entry *entry = claim->entry;
	int err = 0;

	if (!link_applies(plan, link, fresh))
		return 0;
	if (claim->flags & CLAIM_ALONE)
		return link_write(plan, link, entry, &wanted);
	if (writer->entry != entry && (err = writer_finish(plan, writer)))
		return err;
	if (!writer->entry && (claim->flags & CLAIM_PENDING))
		entry_await(entry, PHASE_FILLING);
	if (!fresh && !(link->type & MAP_ATTACH) && !link_stale(plan, link, entry, &wanted, writer))
		return 0;
	if (!writer->entry)
		latch_enter(&entry->latch, LATCH_WRITER);
	writer->entry = entry;
	/* A container that is only pinned may be on its way back to the host by now. */
	if (snapshot_phase(state_read(&entry->state)) > PHASE_PERMANENT)
		return 0;
	writer->must_land |= !item_created(plan, link->pointee);
	return link_write(plan, link, entry, &wanted);
}

int links_attach(struct plan *plan)
{
	struct writer writer = { NULL, false };
	int finished, err = 0;

	for (uint32_t i = 0; !err && i < plan->links.count; i++) {
		const struct link *link = &plan->links.at[i];
		const struct claim *claim =
			link->container < 0 ? NULL :
					      item_claim_of(plan, &plan->items.at[link->container]);

		if (claim && !entry_aliases(claim->entry) &&
		    entry_contains(claim->entry, link->pointer, link->pointer + link->size))
			err = link_attach(plan, link, claim, &writer);
	}
	finished = writer_finish(plan, &writer);
	return err ?: finished;
}
