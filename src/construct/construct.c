/* SPDX-License-Identifier: Apache-2.0 */
#include "construct/construct.h"

#include "base/alloc.h"
#include "base/rcu.h"
#include "construct/chain.h"
#include "construct/enter.h"
#include "construct/exit.h"
#include "construct/flight.h"
#include "construct/launch.h"
#include "construct/notify.h"
#include "construct/resident.h"
#include "construct/transfer.h"

/* Note where the first copies end, so that a joiner need not wait for the kernel too. */
static int fills_mark(struct plan *plan)
{
	if (!plan->stream || !(plan->claim_flags & CLAIM_CREATED))
		return 0;
	return device_call(plan->environment->device, stream_mark, plan->stream);
}

/* `always` copies must come before the counts are given back (and again, if that proves last). */
static HOT_INLINE int exit_start(struct plan *plan)
{
	if (likely(!plan->stream && !(plan->types & MAP_ALWAYS)))
		return 0;
	claims_drain(plan);
	if (plan->stream)
		flight_announce_fills(plan);
	return plan_copy_back(plan, MAP_ALWAYS);
}

static COLD int kernel_missing(const struct kernel *kernel)
{
	if (kernel)
		return failure_set(
			-ENOENT,
			"the device image lacks the kernel %s: the compiler saw this region only when compiling for the host",
			kernel->name);
	return failure_set(
		-ENOENT,
		"no image for this device holds the region; compile every part of the program for it");
}

/* Entered in a read section, which it leaves. */
static NOINLINE int target_start_planned(struct plan *plan, const struct construct *construct,
					 const struct kernel *kernel)
{
	int err;

	/* Mappers are the program's code, which has no place in a read section. */
	if (unlikely(construct->arguments.mappers))
		rcu_leave();
	err = plan_add_arguments(plan, &construct->arguments,
				 construct->environment == ENVIRONMENT_FIRST);
	if (unlikely(construct->arguments.mappers))
		rcu_enter();
	err = err ?: plan_claim(plan);
	rcu_leave();
	err = err ?: plan_fill(plan) ?: fills_mark(plan) ?: plan_prepare_launch(plan);
	return err ?: kernel_launch(plan, kernel, construct) ?: exit_start(plan);
}

/* The kernel has run by the time the loans are returned, and mostly nothing is left to do. */
static HOT_INLINE int target_run_borrowed(struct plan *plan, const struct construct *construct,
					  const struct kernel *kernel)
{
	int err = kernel_launch(plan, kernel, construct);
	uint32_t recalled;

	if (plan->stream)
		err = plan_sync(plan) ?: err;
	recalled = plan->borrowed ? loans_return(&plan->loans, plan->borrowed) : 0;
	plan->borrowed = 0;

	if (likely(!recalled))
		return err;
	if (err)
		plan_fail(plan, err);
	return region_reclaim(plan, &construct->arguments, recalled);
}

static HOT_INLINE int target_start(struct plan *plan, const struct construct *construct)
{
	const struct kernel *found;
	struct kernel kernel;

	rcu_enter();
	found = kernel_find(plan->environment, construct->kernel_key);
	if (unlikely(!found || !found->handle)) {
		int err = kernel_missing(found);

		rcu_leave();
		return err;
	}
	kernel = *found;
	if (construct->deferrable || observe_active() ||
	    !region_borrow(plan, &construct->arguments,
			   construct->environment == ENVIRONMENT_FIRST))
		return target_start_planned(plan, construct, &kernel);
	rcu_leave();
	return target_run_borrowed(plan, construct, &kernel);
}

static int enter_start(struct plan *plan)
{
	int err;

	rcu_enter();
	err = plan_claim(plan);
	rcu_leave();
	err = err ?: plan_fill(plan) ?: fills_mark(plan);
	if (err)
		return err;
	if (plan->stream)
		flight_announce_fills(plan);
	plan_translate(plan);
	return 0;
}

static int update_start(struct plan *plan, const struct construct *construct)
{
	const uint32_t any = MAP_TO | MAP_FROM;
	int err = 0;

	if (plan->types & MAP_TO)
		err = items_copy(plan, (struct selection){ MAP_TO, 0, any, 0 });
	if (!err && (plan->types & MAP_FROM))
		err = items_copy(plan, (struct selection){ MAP_FROM, 0, any, 0 });
	return err ?: sections_update(plan, &construct->arguments, construct->section_decode);
}

static NOINLINE int data_start(struct plan *plan, const struct construct *construct)
{
	int err = plan_add_arguments(plan, &construct->arguments, false);

	if (err || construct->kind == SCOPE_ENTER)
		return err ?: enter_start(plan);
	rcu_enter();
	err = plan_pin(plan);
	rcu_leave();
	if (err) {
		plan_for_each_claim(plan, claim)
			claim->share = claim->types = 0;
		return err;
	}
	if (observe_active())
		notify_absent(plan);
	if (construct->kind == SCOPE_UPDATE)
		return update_start(plan, construct);
	debts_settle(plan);
	return exit_start(plan);
}

static COLD int plan_error(struct plan *plan)
{
	failure_set(plan->error, "%s", plan->reason ?: "out of host memory");
	mem_free(plan->reason);
	plan->reason = NULL;
	return plan->error;
}

static HOT_INLINE int plan_finish(struct plan *plan)
{
	int err;

	if (unlikely(plan->stream || plan->error || (plan->claim_flags & CLAIM_DRAINED)))
		flight_land(plan);
	if (plan->scope.kind == SCOPE_ENTER && !plan->error && (err = plan_keep(plan)))
		plan_fail(plan, err);
	if (plan->claims.count)
		plan_release(plan);
	if (unlikely(plan->private_block))
		privates_free(plan);
	err = unlikely(plan->error) ? plan_error(plan) : 0;
	if (observe_active())
		notify_end(plan);
	if (unlikely(plan->flown))
		flight_put(plan);
	else
		plan_put(plan);
	return err;
}

static HOT_INLINE int construct_run_planned(struct environment *environment,
					    const struct construct *construct,
					    struct plan **deferred)
{
	struct plan *plan = plan_get(environment, construct->kind);
	int err;

	if (unlikely(!plan))
		return -ENOMEM;
	plan->scope.position = construct->position;
	if (observe_active())
		notify_begin(plan, &construct->arguments, construct->nowait,
			     construct->return_address);
	err = construct->kind == SCOPE_TARGET ? target_start(plan, construct) :
						data_start(plan, construct);
	if (unlikely(err)) {
		plan_fail(plan, err);
	} else if (plan->stream) {
		if (plan->claim_flags & CLAIM_DRAINED)
			flight_announce_drains(plan);
		if (construct->deferrable && flight_park(plan)) {
			*deferred = plan;
			return -EINPROGRESS;
		}
	}
	return plan_finish(plan);
}

int construct_run(struct environment *environment, const struct construct *construct,
		  struct plan **deferred)
{
	if (construct->kind == SCOPE_UPDATE && environment->device->direct && !observe_active() &&
	    update_resident(environment, &construct->arguments))
		return 0;
	return construct_run_planned(environment, construct, deferred);
}

bool construct_poll(struct plan *plan)
{
	return flight_poll(plan);
}

int construct_finish(struct plan *plan)
{
	plan_adopt(plan);
	return plan_finish(plan);
}
