/* SPDX-License-Identifier: Apache-2.0 */
#include "construct/survey.h"

#include "construct/fault.h"
#include "construct/notify.h"
#include "device/memory.h"

struct visitor {
	event_visit_fn *visit;
	void *context;
};

/* Entries in transition are included: a kernel may be using them. */
static void entry_present(struct table *table, struct entry *entry, void *context)
{
	const struct visitor *visitor = context;
	snapshot seen = state_read(&entry->state);
	struct event_mapping mapping = mapping_describe(entry, seen);

	(void)table;
	if (snapshot_phase(seen) > PHASE_DRAINING)
		return;
	mapping.name = string_if_loaded(atomic_load_explicit(&entry->name, memory_order_relaxed));
	mapping.position =
		string_if_loaded(atomic_load_explicit(&entry->position, memory_order_relaxed));
	visitor->visit(&mapping, visitor->context);
}

void mappings_visit(struct environment *environment, event_visit_fn *visit, void *context)
{
	table_visit(&environment->table, RANGE_ALL, entry_present,
		    &(struct visitor){ visit, context });
}

static void entry_tally(struct table *table, struct entry *entry, void *context)
{
	enum phase phase = snapshot_phase(state_read(&entry->state));
	struct offramp_usage *usage = context;

	(void)table;
	usage->mappings += phase <= PHASE_LIVE || phase == PHASE_DRAINING;
	usage->permanent += phase == PHASE_PERMANENT;
	usage->dormant += phase == PHASE_DORMANT;
}

void usage_measure(struct environment *environment, struct offramp_usage *usage)
{
	*usage = (struct offramp_usage){ .device_bytes = memory_in_use(environment->device) };
	table_visit(&environment->table, RANGE_ALL, entry_tally, usage);
}

struct nearest {
	uintptr_t address, distance;
	struct event_mapping mapping;
};

static void nearest_consider(const struct event_mapping *mapping, void *context)
{
	struct nearest *nearest = context;
	uintptr_t first = (uintptr_t)mapping->device, last = first + mapping->size - 1;
	uintptr_t distance =
		size_max(nearest->address, last) - last + first - size_min(nearest->address, first);

	if (distance < nearest->distance) {
		nearest->distance = distance;
		nearest->mapping = *mapping;
	}
}

struct event_mapping mapping_nearest(struct environment *environment, const void *address)
{
	struct nearest nearest = { .address = (uintptr_t)address, .distance = UINTPTR_MAX };

	mappings_visit(environment, nearest_consider, &nearest);
	return nearest.mapping;
}
