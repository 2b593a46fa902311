/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Shortcuts for constructs whose data is plainly resident, which need no items and no claims. Each
 * either does just what the full path would, or gives up having changed nothing that matters.
 */
#ifndef OFFRAMP_CONSTRUCT_RESIDENT_H
#define OFFRAMP_CONSTRUCT_RESIDENT_H

#include "construct/arguments.h"

/*
 * For a region whose every mapped argument lies in an entry that is open for lending, or permanent:
 * borrow them and translate the arguments. In a read section. Returns false to give up.
 */
bool region_borrow(struct plan *plan, const struct arguments *arguments, bool word_first);
/* Loans that were recalled may be last uses: make claims of them, with their items. */
int region_reclaim(struct plan *plan, const struct arguments *arguments, uint32_t recalled);

/* An update of one range, on a direct device. Returns false to give up. */
bool update_resident(struct environment *environment, const struct arguments *arguments);

#endif
