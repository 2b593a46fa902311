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
#include "construct/traffic.h"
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

/* Most pointers are locals that are not mapped, and one search rules out their neighbours too. */
static HOT_INLINE bool pointer_maybe_mapped(const struct plan *plan, uintptr_t pointer,
					    struct range *gap)
{
	return (pointer < gap->begin || pointer >= gap->end) &&
	       table_search(plan_table(plan), pointer, pointer + 1, gap);
}

static int link_resolve(struct plan *plan, struct link *link)
{
	int32_t container;
	int err = range_pin(plan, link->pointer, link->size, &container);

	if (!err && link->pointee < 0)
		err = range_pin(plan, link->target, 0, &link->pointee);
	if (!err)
		link->container = container;
	return err;
}

int links_resolve(struct plan *plan)
{
	const struct arguments *arguments = plan->attaching;
	struct range gap = { 0, 0 };
	int err = 0;

	for (uint32_t i = 0; arguments && !err && i < arguments->count; i++)
		if (argument_attaches_plainly(plan, (uint64_t)arguments->types[i]) &&
		    pointer_maybe_mapped(plan, (uintptr_t)arguments->bases[i], &gap))
			err = plan_add_attachment(plan, i);
	for (uint32_t i = 0; !err && i < plan->links.count; i++)
		if (plan->links.at[i].type & MAP_ATTACH)
			err = link_resolve(plan, &plan->links.at[i]);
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

static void entry_mark_linked(struct entry *entry)
{
	if (!atomic_load_explicit(&entry->linked, memory_order_relaxed))
		atomic_store_explicit(&entry->linked, true, memory_order_relaxed);
}

/* A pointer to data that is absent is not attached: it keeps, or gets back, the host's value. */
static int link_write(struct plan *plan, const struct link *link, struct entry *entry,
		      const struct attachment *wanted)
{
	const struct item *pointee = &plan->items.at[link->pointee];
	int err = 0;

	if (pointee->claim == CLAIM_ABSENT)
		attachment_forget(entry, link->pointer);
	else
		err = attachment_set(entry, wanted);
	entry_mark_linked(entry);
	if (pointee->claim >= 0)
		entry_mark_linked(item_claim_of(plan, pointee)->entry);
	return err ?: pointer_write(plan, link, wanted);
}

/*
 * For a link of which neither side is new, under the container's latch.
 *
 * By OpenMP's rule ATTACH then does nothing. But a construct claims its entries one by one, and
 * another thread may have replaced one side of an attachment in between. So ATTACH also mends what
 * only that can explain, and what no program can use: a pointer into storage that is gone, or a
 * host address where the pointee has been attached before.
 */
static bool link_outdated(const struct plan *plan, const struct link *link,
			  const struct entry *entry, const struct attachment *wanted)
{
	const struct attachment *recorded =
		attachment_first(entry, link->pointer, link->pointer + 1);
	const struct item *pointee = &plan->items.at[link->pointee];
	const struct claim *claim = item_claim_of(plan, pointee);

	if (pointee->claim == CLAIM_ABSENT)
		return recorded;
	if (!(link->type & MAP_ATTACH))
		return !recorded || recorded->value != wanted->value;
	if (recorded)
		return recorded->host_value == wanted->host_value &&
		       recorded->value != wanted->value;
	return claim && atomic_load_explicit(&claim->entry->linked, memory_order_relaxed);
}

/* Most regions find their pointers in order, and should not queue up for the latch to see that. */
static bool link_seems_outdated(const struct plan *plan, const struct link *link,
				struct entry *entry, const struct attachment *wanted)
{
	bool outdated;

	latch_enter(&entry->latch, LATCH_READER);
	outdated = link_outdated(plan, link, entry, wanted);
	latch_leave(&entry->latch, LATCH_READER);
	return outdated;
}

static bool link_forced(const struct plan *plan, const struct link *link,
			const struct claim *container)
{
	if ((container->flags & CLAIM_CREATED) || item_created(plan, link->pointee))
		return true;
	return (link->type & MAP_ATTACH) &&
	       ((link->type & MAP_ALWAYS) || plan->environment->attach_always);
}

static struct attachment link_wanted(const struct plan *plan, const struct link *link)
{
	const struct item *pointee = &plan->items.at[link->pointee];
	uintptr_t base = pointee->base;

	if (link->type & MAP_ATTACH)
		memcpy(&base, (const void *)link->pointer, sizeof(base));
	return (struct attachment){ link->pointer, base, base + pointee->delta, link->size };
}

static int link_attach(struct plan *plan, const struct link *link, const struct claim *claim,
		       struct writer *writer)
{
	struct attachment wanted = link_wanted(plan, link);
	struct entry *entry = claim->entry;
	bool forced;
	int err = 0;

	if (plan->items.at[link->pointee].claim == CLAIM_ABSENT &&
	    (link->type & (MAP_ATTACH | MAP_LITERAL)))
		return 0;
	if (claim->flags & CLAIM_ALONE)
		return link_write(plan, link, entry, &wanted);
	forced = link_forced(plan, link, claim);
	if (writer->entry != entry) {
		if ((err = writer_finish(plan, writer)))
			return err;
		if (claim->flags & CLAIM_PENDING)
			entry_await(entry, PHASE_FILLING);
		if (!forced && !link_seems_outdated(plan, link, entry, &wanted))
			return 0;
		if ((err = traffic_exclude(plan, entry)))
			return err;
		writer->entry = entry;
	}
	/* A container that is only pinned may be on its way back to the host by now. */
	if (snapshot_phase(state_read(&entry->state)) > PHASE_PERMANENT ||
	    (!forced && !link_outdated(plan, link, entry, &wanted)))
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
