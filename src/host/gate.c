/* SPDX-License-Identifier: Apache-2.0 */
#include "gate.h"

#include "call.h"
#include "partner.h"
#include "region.h"

struct forwarded {
	const struct region *lend; /* non-null for a region's first call */
	void *function;
	void *const *words;
	size_t count;
	void *result;
};

#pragma GCC visibility push(hidden)
/* gate_entries.S has one entry for each target. Targets are only ever added. */
extern char gate_entries[GATE_COUNT][GATE_BYTES];
void *_Atomic gate_targets[GATE_COUNT];
#pragma GCC visibility pop

void *gate_for(void *function)
{
	for (int i = 0; i < GATE_COUNT; i++) {
		void *target = NULL;

		if (atomic_compare_exchange_strong_explicit(&gate_targets[i], &target, function,
							    memory_order_relaxed,
							    memory_order_relaxed) ||
		    target == function)
			return gate_entries[i];
	}
	host_core->fatal(-1, NULL, "images call more than %d functions of libomp", GATE_COUNT);
}

/* Asking for a gtid would register a new thread with libomp, so rule those out first. */
bool gate_is_shut(void)
{
	return region_current()->dormant && libomp.get_thread_num() != 0 &&
	       libomp.global_thread_num(no_position) <= device_defaults.helpers;
}

static void forwarded_run(void *data)
{
	struct forwarded *call = data;

	if (call->lend) {
		thread_regions.joined = *call->lend;
		thread_regions.joined.lent = false;
	}
	call->result = call_words(call->function, call->words, call->count);
}

/* Take along what the partner could not learn from libomp. */
static void region_lend(struct region *region)
{
	region->lent = true;
	region->helpers = libomp.get_num_threads();
	region->thread_limit = limit_min(region->thread_limit, libomp.get_thread_limit());
	if (region->kernel &&
	    !atomic_load_explicit(&region->kernel->needs_partner, memory_order_relaxed))
		atomic_store_explicit(&region->kernel->needs_partner, true, memory_order_relaxed);
}

void *gate_call(void *function, void *const *words, size_t count)
{
	struct forwarded call = { .function = function, .words = words, .count = count };
	struct region *region = region_current();

	if (!gate_is_shut())
		return call_words(function, words, count);
	if (!region->lent) {
		region_lend(region);
		call.lend = region;
	}
	if (partner_run(forwarded_run, &call))
		host_core->fatal(region->image->device->number, NULL,
				 "cannot create a thread for a deferred target region");
	return call.result;
}

static void borrowed_region_end(void)
{
	struct region *region = region_current();

	if (!region->dormant)
		region_close(region);
}

static void borrowed_region_run(void)
{
	const struct region *region = region_current();

	kernel_call(region->kernel, region->launch);
	borrowed_region_end();
}

void gate_hand_over(void)
{
	gate_call(borrowed_region_run, NULL, 0);
	region_current()->lent = false;
}

void gate_reclaim(void)
{
	gate_call(borrowed_region_end, NULL, 0);
}
