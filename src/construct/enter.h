/* SPDX-License-Identifier: Apache-2.0 */
/* Entering a construct's data environment, as one step. */
#ifndef OFFRAMP_CONSTRUCT_ENTER_H
#define OFFRAMP_CONSTRUCT_ENTER_H

#include "construct/plan.h"

/* In a read section: join or create an entry for every item. */
int plan_claim(struct plan *plan);
int plan_fill_slow(struct plan *plan);
/* Move the entries that this construct created on to `phase`, once their copies have landed. */
void claims_publish(struct plan *plan, enum phase phase);

/*
 * Copy in, attach, and wait for other threads' copies. On an asynchronous device the entries that
 * it created may still be FILLING afterwards, with their copies queued: see flight.h.
 */
static HOT_INLINE int plan_fill(struct plan *plan)
{
	if (likely(!(plan->claim_flags & (CLAIM_CREATED | CLAIM_PENDING)) &&
		   !(plan->types & MAP_ALWAYS) && !plan->links.count) &&
	    !observe_active())
		return 0;
	return plan_fill_slow(plan);
}

/* Turn the host's base addresses into the device's. */
static HOT_INLINE void plan_translate(struct plan *plan)
{
	plan_for_each_item(plan, item)
		if (item->word)
			*item->word = (void *)((uintptr_t)*item->word + item->delta);
	if (unlikely(plan->types & MAP_NULLIFY))
		plan_for_each_item(plan, item)
			if (item->word && (item->type & MAP_NULLIFY) && item->claim == CLAIM_ABSENT)
				*item->word = NULL;
}

#endif
