/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A nowait construct arrives inside a task whose dependences are met. If the task is left with a
 * handle, libomp queues it again and calls __tgt_target_nowait_query() until the handle is null.
 */
#include "abi/dispatch.h"

#include <sched.h>
#include <time.h>

#define POLLS_YIELDING 64
#define POLL_SLEEP_NS 20000

void construct_defer(struct environment *environment, struct construct *construct)
{
	const struct libomp *libomp = libomp_get();
	struct plan *plan = NULL;
	void **handle = NULL;
	int err;

	if (libomp->has_task_team && libomp->async_handle) {
		int32_t thread = libomp->thread_id(NULL);

		handle = libomp->has_task_team(thread) ? libomp->async_handle(thread) : NULL;
	}
	construct->deferrable = handle && !*handle;
	err = construct_run(environment, construct, &plan);
	if (handle && err == -EINPROGRESS)
		*handle = plan;
	else if (err)
		runtime_fail(construct->position, environment->device->number);
}

/* Blocking on one task would hold up this thread's others, and spinning would starve its peers. */
static void poll_back_off(unsigned int polls)
{
	if (polls < POLLS_YIELDING)
		sched_yield();
	else
		nanosleep(&(struct timespec){ .tv_nsec = POLL_SLEEP_NS }, NULL);
}

EXPORT void __tgt_target_nowait_query(void **handle)
{
	static _Thread_local unsigned int idle_polls;
	struct plan *plan = handle ? *handle : NULL;
	struct scope scope;

	if (!plan)
		return;
	if (!construct_poll(plan)) {
		poll_back_off(idle_polls++);
		return;
	}
	idle_polls = 0;
	scope = plan->scope;
	if (construct_finish(plan))
		runtime_fail(scope.position, scope.device);
	*handle = NULL;
}
