/* SPDX-License-Identifier: Apache-2.0 */
/*
 * All of a launch's firstprivate data is gathered in the plan's scratch memory. A direct device
 * uses it there; any other gets it in one copy.
 */
#include "construct/launch.h"

#include "construct/transfer.h"
#include "device/memory.h"

/* Leaves each private item's offset in its `delta`, and returns the total size. */
static size_t privates_place(struct plan *plan)
{
	size_t used = 0;

	plan_for_each_item(plan, item) {
		size_t size = item->end - item->begin;

		if (!(item->type & MAP_PRIVATE))
			continue;
		/* A type's alignment divides both its address and its size. */
		item->delta = size_align(used, address_alignment(item->begin | size));
		used = size_min(item->delta + size, 2 * ADDRESS_LIMIT);
	}
	return size_max(used, 1);
}

/* Lambda captures and private pointers. */
static void privates_patch(const struct plan *plan, char *staged)
{
	for (uint32_t i = 0; (plan->link_types & MAP_LITERAL) && i < plan->links.count; i++) {
		const struct link *link = &plan->links.at[i];
		const struct item *container, *pointee;
		uintptr_t value;

		if (!(link->type & MAP_LITERAL))
			continue;
		container = &plan->items.at[link->container];
		pointee = &plan->items.at[link->pointee];
		value = pointee->base + pointee->delta;
		if ((container->type & MAP_PRIVATE) && pointee->claim != CLAIM_ABSENT)
			memcpy(staged + container->delta + (link->pointer - container->begin),
			       &value, sizeof(value));
	}
}

static int privates_send(struct plan *plan, const char *staged)
{
	int err = environment_alloc(plan->environment, OFFRAMP_MEMORY_DEVICE, plan->private_size,
				    PAGE_BYTES, &plan->private_block);

	if (err) {
		plan->private_block = NULL;
		return failure_set(err, "cannot allocate %zu bytes of firstprivate data: %s",
				   plan->private_size, failure_reason());
	}
	return bytes_copy(plan, plan->private_block, staged, plan->private_size, MAP_TO);
}

int privates_prepare(struct plan *plan)
{
	char *staged;
	int err;

	plan->private_size = privates_place(plan);
	staged = plan_scratch(plan, plan->private_size);
	if (!staged)
		return -ENOMEM;
	plan_for_each_item(plan, item)
		if ((item->type & (MAP_PRIVATE | MAP_TO | ITEM_EMPTY)) == (MAP_PRIVATE | MAP_TO))
			memcpy(staged + item->delta, (const void *)item->begin,
			       item->end - item->begin);
	privates_patch(plan, staged);
	if (plan->stream && (err = privates_send(plan, staged)))
		return err;
	plan_for_each_item(plan, item)
		if (item->type & MAP_PRIVATE)
			item->delta += (uintptr_t)(plan->stream ? plan->private_block : staged) -
				       item->begin;
	return 0;
}

void privates_free(struct plan *plan)
{
	memory_free(plan->environment->device, OFFRAMP_MEMORY_DEVICE, plan->private_block,
		    plan->private_size, PAGE_BYTES);
	plan->private_block = NULL;
}

int launch_recover(struct plan *plan, const struct kernel *kernel, struct offramp_launch *launch,
		   int err)
{
	struct device *device = plan->environment->device;

	if (plan->stream && environment_relieve(plan->environment, err))
		err = device_call(device, launch, plan->stream, kernel->handle, launch);
	return err ? failure_set(err, "cannot launch %s: %s", kernel->name, failure_reason()) : 0;
}
