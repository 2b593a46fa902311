/* SPDX-License-Identifier: Apache-2.0 */
#include "construct/notify.h"

#include "construct/transfer.h"

void notify_begin(struct plan *plan, const struct arguments *arguments, bool nowait,
		  const void *return_address)
{
	plan->scope.nowait = nowait;
	plan->scope.return_address = return_address;
	memset(plan->scope.notes, 0, sizeof(plan->scope.notes));
	if (arguments)
		observe_emit(&(struct event){
			.kind = EVENT_CONSTRUCT_BEGIN,
			.scope = &plan->scope,
			.arguments = { arguments->count, arguments->bases, arguments->begins,
				       arguments->sizes, arguments->types, arguments->names } });
}

struct plan *routine_begin(struct environment *environment, const void *caller)
{
	struct plan *plan = plan_get(environment, SCOPE_ROUTINE);

	if (plan && observe_active()) {
		plan->scope.position = NULL;
		notify_begin(plan, NULL, false, caller);
	}
	return plan;
}

void notify_end(struct plan *plan)
{
	observe_emit(&(struct event){ .kind = EVENT_CONSTRUCT_END, .scope = &plan->scope });
}

static void mapping_count(struct event_mapping *mapping, snapshot seen)
{
	if (mapping->dynamic != EVENT_INFINITE) {
		mapping->dynamic = snapshot_dynamic(seen);
		mapping->hold = snapshot_hold(seen);
	}
}

struct event_mapping mapping_describe(const struct entry *entry, snapshot seen)
{
	struct event_mapping mapping = {
		.host = (const void *)entry->node.begin,
		.device = entry->device,
		.size = entry_size(entry),
		.dynamic = entry->kind >= ENTRY_GLOBAL ? EVENT_INFINITE : 0,
		.associated = entry->kind == ENTRY_ASSOCIATED,
	};

	mapping_count(&mapping, seen);
	return mapping;
}

static const char *claim_name(const struct plan *plan, const struct claim *claim)
{
	return claim->item < 0 ? NULL : plan->items.at[claim->item].name;
}

static struct event_mapping claim_describe(const struct plan *plan, const struct claim *claim,
					   uint32_t change)
{
	struct event_mapping mapping =
		mapping_describe(claim->entry, state_read(&claim->entry->state));

	mapping.changed = claim->flags & change;
	mapping.held = claim->share & SHARE_HOLD;
	mapping.name = claim_name(plan, claim);
	mapping.position = plan->scope.position;
	return mapping;
}

static void storage_notify(struct plan *plan, const struct claim *claim, enum event_kind begin)
{
	const struct entry *entry = claim->entry;
	struct event event = { .kind = begin, .scope = &plan->scope };

	if (entry->kind != ENTRY_COPY)
		return;
	event.data = (struct event_data){
		.from = (const void *)entry->node.begin,
		.to = entry->device,
		.from_device = EVENT_HOST,
		.to_device = plan->scope.device,
		.size = entry_size(entry),
		.name = claim_name(plan, claim),
	};
	observe_emit(&event);
	event.kind = begin == EVENT_ALLOC_BEGIN ? EVENT_ALLOC_END : EVENT_FREE_END;
	observe_emit(&event);
}

/* A permanent entry has no count to move, but a clause that names it is still worth an event. */
static bool claim_counts(const struct plan *plan, const struct claim *claim)
{
	return claim->share || (claim->entry->kind >= ENTRY_GLOBAL &&
				(claim->flags & CLAIM_NAMED) && plan->scope.kind <= SCOPE_EXIT);
}

void notify_claims(struct plan *plan)
{
	plan_for_each_claim(plan, claim) {
		struct event event = { .kind = EVENT_MAP,
				       .scope = &plan->scope,
				       .mapping = claim_describe(plan, claim, CLAIM_CREATED) };

		if (claim->flags & CLAIM_CREATED)
			storage_notify(plan, claim, EVENT_ALLOC_BEGIN);
		event.mapping.matched = !claim_counts(plan, claim);
		if (!event.mapping.matched ||
		    (plan->scope.kind == SCOPE_TARGET &&
		     (claim->types & (MAP_TARGET_PARAM | MAP_TO | MAP_FROM))))
			observe_emit(&event);
	}
}

void notify_absent(struct plan *plan)
{
	plan_for_each_item(plan, item)
		if (item->claim == CLAIM_ABSENT && !(item->type & (ITEM_EMPTY | ITEM_HOP)))
			observe_emit(&(struct event){ .kind = EVENT_ABSENT,
						      .scope = &plan->scope,
						      .data = { .from = (const void *)item->begin,
								.from_device = EVENT_HOST,
								.to_device = plan->scope.device,
								.size = item->end - item->begin,
								.name = item->name } });
}

static void data_notify(struct plan *plan, struct event *event, const struct item *item,
			struct range range, uint32_t direction)
{
	struct event_mapping mapping =
		claim_describe(plan, item_claim_of(plan, item),
			       direction == MAP_TO ? CLAIM_CREATED : CLAIM_DRAINED);
	const void *host = (const void *)range.begin;
	const void *device = (const void *)(range.begin + item->delta);
	bool in = direction == MAP_TO;

	event->scope = &plan->scope;
	event->data.from = in ? host : device;
	event->data.to = in ? device : host;
	event->data.from_device = in ? EVENT_HOST : plan->scope.device;
	event->data.to_device = in ? plan->scope.device : EVENT_HOST;
	event->data.size = range.end - range.begin;
	event->data.mapping = &mapping;
	observe_emit(event);
	event->data.mapping = NULL;
}

void notify_copy(struct plan *plan, enum event_kind kind, const struct item *item,
		 struct range range, uint32_t direction)
{
	struct event event = { .kind = kind,
			       .data = { .name = item->name,
					 .tofrom = (item->type & MAP_TO) && (item->type & MAP_FROM),
					 .implicit = item->type & MAP_IMPLICIT } };

	data_notify(plan, &event, item, range, direction);
}

void notify_attach(struct plan *plan, enum event_kind kind, const struct link *link,
		   struct range range)
{
	struct event event = { .kind = kind,
			       .data = { .name = plan->items.at[link->pointee].name,
					 .pointer = true } };

	data_notify(plan, &event, &plan->items.at[link->container], range, MAP_TO);
}

/* Whether the claim is staying, so far as one can tell before its count is given back. */
static bool claim_stays(const struct plan *plan, const struct claim *claim, uint32_t direction)
{
	snapshot seen = state_read(&claim->entry->state);
	bool all = (claim->types & MAP_DELETE) && plan->scope.kind == SCOPE_EXIT;

	if (direction == MAP_TO)
		return !(claim->flags & CLAIM_CREATED);
	return snapshot_phase(seen) == PHASE_PERMANENT ||
	       (snapshot_phase(seen) == PHASE_LIVE &&
		!snapshot_uncounted(snapshot_without(seen, claim->share, all)));
}

static void item_skipped(struct plan *plan, const struct item *item, struct entry *entry,
			 uint32_t direction)
{
	struct range range = { size_max(item->begin, entry->node.begin),
			       size_min(item->end, entry->node.end) };

	latch_enter(&entry->latch, LATCH_READER);
	while (range.begin < range.end) {
		struct range stretch = stretch_next(entry, &range);

		if (stretch.begin < stretch.end)
			notify_copy(plan, EVENT_COPY_SKIPPED, item, stretch, direction);
	}
	latch_leave(&entry->latch, LATCH_READER);
}

void notify_skipped(struct plan *plan, uint32_t direction)
{
	plan_for_each_item(plan, item) {
		const struct claim *claim = item_claim_of(plan, item);

		if ((item->type & direction) && claim && claim->entry &&
		    !(claim->types & MAP_ALWAYS) && !entry_aliases(claim->entry) &&
		    claim_stays(plan, claim, direction))
			item_skipped(plan, item, claim->entry, direction);
	}
}

void notify_launch(struct plan *plan, enum event_kind kind, const struct kernel *kernel,
		   const struct offramp_launch *launch)
{
	observe_emit(&(struct event){ .kind = kind,
				      .scope = &plan->scope,
				      .launch = { kernel->name, launch, !plan->stream } });
}

bool notify_unmap_prepare(struct plan *plan, const struct claim *claim, struct event *event)
{
	*event = (struct event){ .kind = EVENT_UNMAP,
				 .scope = &plan->scope,
				 .mapping = claim_describe(plan, claim, CLAIM_DRAINED) };
	return claim_counts(plan, claim) && plan->scope.kind != SCOPE_ENTER;
}

void notify_unmap_finish(struct event *event, snapshot seen)
{
	mapping_count(&event->mapping, seen);
	observe_emit(event);
}

void notify_unmap(struct plan *plan, const struct claim *claim, snapshot seen)
{
	struct event event;

	notify_unmap_prepare(plan, claim, &event);
	notify_unmap_finish(&event, seen);
}

void notify_free(struct plan *plan, const struct claim *claim)
{
	storage_notify(plan, claim, EVENT_FREE_BEGIN);
}

void notify_frees(struct plan *plan)
{
	plan_for_each_claim(plan, claim)
		if ((claim->flags & CLAIM_DRAINED) && claim->entry)
			notify_free(plan, claim);
}
