/* SPDX-License-Identifier: Apache-2.0 */
/* Pointer attachment (OpenMP 5.2, 5.8.3), in both of the compilers' styles. */
#ifndef OFFRAMP_CONSTRUCT_ATTACH_H
#define OFFRAMP_CONSTRUCT_ATTACH_H

#include "construct/plan.h"

/* Whether any link can need a write. Clang 22's plain ATTACH mostly cannot. */
static inline bool links_active(const struct plan *plan)
{
	return (plan->links.count || plan->attaching) &&
	       ((plan->claim_flags & (CLAIM_CREATED | CLAIM_PENDING | CLAIM_LINKED)) ||
		(plan->link_types & (MAP_PTR_AND_OBJ | MAP_ALWAYS)) ||
		plan->environment->attach_always);
}

/* In a read section, after all items are claimed: find both sides of each ATTACH link. */
int links_resolve(struct plan *plan);
/* After this construct's first copies are queued. Waits until other creators' have landed. */
int links_attach(struct plan *plan);

#endif
