/* SPDX-License-Identifier: Apache-2.0 */
#include "observe/recorder.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/thread.h"

/* How long the exit waits for a thread that is in the middle of an event. */
#define CLOSE_PATIENCE_MS 10000

enum gate {
	GATE_IDLE,
	GATE_BUSY,
	GATE_CLOSED,
};

static _Atomic(struct recorder *) recorders;
static atomic_bool recorders_closed;
/* A forked child keeps its parent's within reach of leak checkers, and never reads them. */
static _Atomic(struct recorder *) recorders_inherited[16];
static size_t forks;

static __thread struct recorder *own;
static __thread struct thread_hook own_hook;

static void recorder_disown(void)
{
	/* Pairs with the acquire in recorder_adopt(). */
	if (own)
		atomic_store_explicit(&own->owned, false, memory_order_release);
	own = NULL;
}

static struct recorder *recorder_adopt(void)
{
	/* Pairs with the release below. */
	struct recorder *first = atomic_load_explicit(&recorders, memory_order_acquire);
	struct recorder *recorder;

	/* Pairs with the release in recorder_disown(). */
	for (recorder = first; recorder; recorder = recorder->next)
		if (!atomic_load_explicit(&recorder->owned, memory_order_relaxed) &&
		    !atomic_exchange_explicit(&recorder->owned, true, memory_order_acquire))
			return recorder;

	recorder = mem_zalloc(sizeof(*recorder));
	if (!recorder)
		return NULL;
	atomic_init(&recorder->owned, true);
	recorder->next = first;
	/* Pairs with the acquires above and in recorders_close(). */
	while (!atomic_compare_exchange_weak_explicit(&recorders, &recorder->next, recorder,
						      memory_order_release, memory_order_relaxed))
		;
	return recorder;
}

/* Pairs with the release in recorder_leave(). */
static bool gate_pass(struct recorder *recorder, enum gate state)
{
	int idle = GATE_IDLE;

	return atomic_compare_exchange_strong_explicit(&recorder->gate, &idle, state,
						       memory_order_acquire, memory_order_relaxed);
}

struct recorder *recorder_enter(void)
{
	bool newcomer = !own;

	if (atomic_load_explicit(&recorders_closed, memory_order_relaxed))
		return NULL;
	if (newcomer) {
		own = recorder_adopt();
		thread_at_exit(&own_hook, recorder_disown);
	}
	if (!own || (!own->depth && !gate_pass(own, GATE_BUSY)))
		return NULL;
	own->depth++;
	if (newcomer) {
		own->thread = gettid();
		own->thread_announced = false;
	}
	return own;
}

void recorder_leave(struct recorder *recorder)
{
	/* Pairs with the acquire in gate_pass(). */
	if (!--recorder->depth)
		atomic_store_explicit(&recorder->gate, GATE_IDLE, memory_order_release);
}

/* The caller's own is busy only if a signal handler called exit(), and then stays so. */
static bool recorder_close(struct recorder *recorder)
{
	for (int waited = 0; !gate_pass(recorder, GATE_CLOSED); waited++) {
		if (recorder == own || waited == CLOSE_PATIENCE_MS)
			return false;
		usleep(1000);
	}
	return true;
}

struct recorder *recorders_close(void)
{
	struct recorder *closed = NULL;

	atomic_store_explicit(&recorders_closed, true, memory_order_relaxed);
	/* Pairs with the release in recorder_adopt(). */
	for (struct recorder *recorder = atomic_load_explicit(&recorders, memory_order_acquire);
	     recorder; recorder = recorder->next) {
		if (recorder_close(recorder)) {
			recorder->next_closed = closed;
			closed = recorder;
		}
	}
	return closed;
}

void recorders_forget(void)
{
	atomic_store_explicit(&recorders_inherited[forks++ % ARRAY_SIZE(recorders_inherited)],
			      atomic_exchange_explicit(&recorders, NULL, memory_order_relaxed),
			      memory_order_relaxed);
	own = NULL;
}
