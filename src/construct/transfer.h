/* SPDX-License-Identifier: Apache-2.0 */
/* Copies between the host and an entry's storage, which go around attached pointers. */
#ifndef OFFRAMP_CONSTRUCT_TRANSFER_H
#define OFFRAMP_CONSTRUCT_TRANSFER_H

#include <string.h>

#include "construct/plan.h"

/* Which items to copy: those with `direction` whose claim or own type has one of these flags. */
struct selection {
	uint32_t direction; /* MAP_TO or MAP_FROM */
	uint32_t claim_flags, type_flags;
	uint32_t claim_skipped; /* never those whose claim has one of these */
};

int items_copy(struct plan *plan, struct selection selection);
/* Copy the part of `range` that lies in the item's entry. The item must have a claim. */
int range_copy(struct plan *plan, const struct item *item, struct range range, uint32_t direction);

/* Copy now, or queue it on the plan's stream. No event is emitted. */
static HOT_INLINE int bytes_copy(struct plan *plan, void *to, const void *from, size_t size,
				 uint32_t direction)
{
	struct device *device = plan->environment->device;

	if (!plan->stream) {
		if (inject_failure("copy"))
			return failure_set(-EIO, "copy failed");
		memcpy(to, from, size);
		return 0;
	}
	return direction == MAP_TO ? device_call(device, copy_in, plan->stream, to, from, size) :
				     device_call(device, copy_out, plan->stream, to, from, size);
}

/* The next stretch of `range` that holds no attached pointer. Advances `range` past it. */
struct range stretch_next(const struct entry *entry, struct range *range);

#endif
