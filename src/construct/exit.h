/* SPDX-License-Identifier: Apache-2.0 */
/* Leaving a construct's data environment, and the last user's handoff. */
#ifndef OFFRAMP_CONSTRUCT_EXIT_H
#define OFFRAMP_CONSTRUCT_EXIT_H

#include "construct/plan.h"

/* In a read section: pin the entries of an exit's or an update's items. */
int plan_pin(struct plan *plan);
/* Become the drainer of each entry to be copied back of which this construct is the last user. */
void claims_drain(struct plan *plan);
/* Queue the copies out of drained entries, and of items whose type has one of `type_flags`. */
int plan_copy_back(struct plan *plan, uint32_t type_flags);
/* Finish the DRAINING entries, once their copies have landed. */
void drains_finish(struct plan *plan);
/* Give back every remaining count and pin, copying back what this proves to be the last use of. */
void plan_release(struct plan *plan);

#endif
