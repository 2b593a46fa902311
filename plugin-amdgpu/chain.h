/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A stream's work on the GPU: a chain of steps, each a transfer or a kernel, each started on the
 * device side by the signal of the one before.
 *
 *	retired               issued
 *	   |  in flight ...      |        steps are numbered from 0 and never renumbered
 *
 * - Every step has a signal of its own, which goes from 1 to 0, or below 0 if a copy fails. A
 *   counting signal would not do: without PCIe atomics a copy engine stores a value that was worked
 *   out when the copy was submitted.
 * - A signal is raised again only when nothing watches it: the next step has retired too, and it
 *   is not the mark's.
 * - Only chain_wait_mark() may be called by a thread other than the stream's user.
 */
#ifndef AMDGPU_CHAIN_H
#define AMDGPU_CHAIN_H

#include "batch.h"

#define CHAIN_STEPS 64

struct step {
	enum offramp_track track;
	bool is_kernel;
	size_t bytes;
	/* Staged data to hand to the program afterwards: a chunk, or some of the copies out. */
	struct piece chunk;
	size_t land_first, land_count;
};

struct chain {
	uint64_t issued, retired;
	uint64_t origin; /* the step in slot 0, moved when idle so that few signals are ever made */
	uint64_t marked; /* how many steps the mark covers */
	uint64_t spare; /* a signal that changes places with the mark's */
	_Atomic uint64_t mark; /* the signal of the last marked step, or 0 */
	atomic_bool mark_failed;
	_Atomic uint64_t signals[CHAIN_STEPS]; /* made on first use */
	struct step steps[CHAIN_STEPS];
};

/* A step that is about to be submitted. A gate with a handle of 0 is open. */
struct link {
	struct step *step;
	hsa_signal_t gate, done;
};

static inline bool chain_idle(const struct chain *chain)
{
	return chain->retired == chain->issued;
}

static inline bool chain_has_room(const struct chain *chain)
{
	return chain->issued - chain->retired < CHAIN_STEPS - 1;
}

static inline struct step *chain_step(struct chain *chain, uint64_t number)
{
	return &chain->steps[(number - chain->origin) % CHAIN_STEPS];
}

static inline hsa_signal_t chain_signal(const struct chain *chain, uint64_t number)
{
	return (hsa_signal_t){ atomic_load_explicit(
		&chain->signals[(number - chain->origin) % CHAIN_STEPS], memory_order_relaxed) };
}

hsa_status_t chain_init(struct chain *chain);
void chain_destroy(struct chain *chain);

/* Prepare the next step, for which there must be room. Counting it in `issued` commits it. */
hsa_status_t chain_prepare(struct chain *chain, enum offramp_track track, size_t bytes,
			   struct link *link);
/* Wait until this step is done, or until any has failed. */
void chain_await(const struct chain *chain, uint64_t number);
/* The oldest step has failed: let those behind it run. */
void chain_release_failed(struct chain *chain);

/* Mark all steps issued so far. */
void chain_mark(struct chain *chain, bool failed);
/* Whether the marked steps all succeeded. */
bool chain_wait_mark(const struct chain *chain);

#endif
