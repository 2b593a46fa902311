/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Transitions that wait for an asynchronous device.
 *
 * A construct queues its copies in, its kernel and its copies out, and only then waits, or returns
 * to libomp. Meanwhile the entries that it created are FILLING and those that it drained are
 * DRAINING. They are announced as in flight, and any thread that needs one completes it: the owner
 * may be waiting for a long kernel, or be a suspended task under that very thread.
 */
#ifndef OFFRAMP_CONSTRUCT_FLIGHT_H
#define OFFRAMP_CONSTRUCT_FLIGHT_H

#include "construct/plan.h"

/* After stream_mark(): announce the entries that are still FILLING. */
void flight_announce_fills(struct plan *plan);
/* After the copies back are queued. From here on the owner must land the plan before using it. */
void flight_announce_drains(struct plan *plan);
/* Whether flight_land() would return without blocking. */
bool flight_poll(struct plan *plan);
/* Let other threads land the plan. Returns whether it is still in flight. */
bool flight_park(struct plan *plan);
/* Land the parked plans that are counted in the entry's traffic. */
void flights_land_copying(const struct entry *entry);
/* Wait for the stream, and complete the transitions, unless another thread has. */
void flight_land(struct plan *plan);
/* The owner's plan_put(), for a plan that has flown. */
void flight_put(struct plan *plan);

/* Whether the entry's transition depends on no other construct, so that anyone may wait for it. */
static inline bool snapshot_awaitable(snapshot seen)
{
	return snapshot_phase(seen) == PHASE_DRAINING || (seen & STATE_FLIGHT);
}

/* With a pin, outside a read section: wait or help until the entry is past `phase`. */
enum phase entry_await(struct entry *entry, enum phase phase);

#endif
