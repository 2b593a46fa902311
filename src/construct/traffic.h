/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Copies of an entry that are queued on a device and have not landed.
 *
 * A copy goes around the pointers that were attached when it was queued. If a later attachment
 * overtook it, the copy would put the host's pointer on the device, or the device's on the host. So
 * each plan with such a copy is counted on the entry, and attaching waits until none is.
 *
 * - The count rises only under the entry's latch, so its writer can trust a zero.
 * - Nobody waits for the count while holding a latch.
 * - While somebody waits, new copies land before the latch is left, so the count does fall.
 */
#ifndef OFFRAMP_CONSTRUCT_TRAFFIC_H
#define OFFRAMP_CONSTRUCT_TRAFFIC_H

#include "construct/plan.h"

/* As a reader of the entry's latch, after queueing a copy. */
int traffic_note(struct plan *plan, struct claim *claim);
/* The plan's stream is idle. */
void traffic_end(struct plan *plan);
/* Enter the entry's latch as its writer, once no copy is on its way. On failure it is not held. */
int traffic_exclude(struct plan *plan, struct entry *entry);

#endif
