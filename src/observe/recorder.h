/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Where one thread gathers its part of the trace and the report.
 *
 * Only its owner touches a recorder, between recorder_enter() and recorder_leave(), until
 * recorders_close() takes them all. A thread that exits leaves its recorder, contents and all, to
 * the next new thread, so there are only as many as there were threads at once.
 */
#ifndef OFFRAMP_OBSERVE_RECORDER_H
#define OFFRAMP_OBSERVE_RECORDER_H

#include <sys/types.h>

#include "observe/site.h"
#include "observe/text.h"

struct recorder {
	struct recorder *next; /* among all of them; never changes */
	struct recorder *next_closed;
	_Atomic int gate;
	atomic_bool owned;
	unsigned int depth; /* reading device memory may make the plugin report a span */

	pid_t thread;
	bool thread_announced;
	struct text trace;
	struct site_table sites;
};

/* NULL once the recorders are closed, or if memory ran out. */
struct recorder *recorder_enter(void);
void recorder_leave(struct recorder *recorder);

/* Stop all recording. Returns a list, by `next_closed`, that is the caller's alone. */
struct recorder *recorders_close(void);
/* In the child of a fork(): start afresh. */
void recorders_forget(void);

#endif
