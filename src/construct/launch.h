/* SPDX-License-Identifier: Apache-2.0 */
/* A target region's private data and its kernel. */
#ifndef OFFRAMP_CONSTRUCT_LAUNCH_H
#define OFFRAMP_CONSTRUCT_LAUNCH_H

#include "construct/construct.h"
#include "construct/enter.h"
#include "construct/notify.h"

int privates_prepare(struct plan *plan);
/* Once the kernel has finished. */
void privates_free(struct plan *plan);
int launch_recover(struct plan *plan, const struct kernel *kernel, struct offramp_launch *launch,
		   int err) __attribute__((cold));

/* After plan_fill(): set up private data, and translate the kernel's arguments. */
static HOT_INLINE int plan_prepare_launch(struct plan *plan)
{
	int err = unlikely(plan->types & MAP_PRIVATE) ? privates_prepare(plan) : 0;

	plan_translate(plan);
	return err;
}

static HOT_INLINE int kernel_launch(struct plan *plan, const struct kernel *kernel,
				    const struct construct *construct)
{
	struct offramp_launch *launch = construct->launch;
	int err;

	launch->args = plan->arguments.at;
	launch->arg_count = plan->arguments.count;
	launch->environment_arg = construct->environment == ENVIRONMENT_FIRST ? 0 : -1;
	if (construct->environment == ENVIRONMENT_LAST)
		launch->environment_arg += (int32_t)launch->arg_count;
	if (observe_active())
		notify_launch(plan, EVENT_LAUNCH_BEGIN, kernel, launch);
	err = device_call(plan->environment->device, launch, plan->stream, kernel->handle, launch);
	if (unlikely(err))
		err = launch_recover(plan, kernel, launch, err);
	if (observe_active())
		notify_launch(plan, EVENT_LAUNCH_END, kernel, launch);
	return err;
}

#endif
