/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The delays and failures of stress builds. Nothing here synchronises: an edge between two threads
 * would hide from ThreadSanitizer the very races that the delays are meant to bring out.
 */
#include "hooks.h"

#include <errno.h>
#include <sched.h>
#include <time.h>

#include "base/compiler.h"
#include "base/wait.h"
#include "stress.h"

#define SITE_BITS 8
#define RAREST_PAUSE 96 /* one visit in this many, at the busiest places */

static bool delays_off;
static atomic_long visits[1 << SITE_BITS];

static _Thread_local struct {
	const char *point;
	void (*action)(void);
} trap;

static struct {
	atomic_long seen;
	atomic_long first, last; /* the operations to fail */
	atomic_uint one_in;
	const char *_Atomic point;
} faults;

static struct random *thread_random(void)
{
	static _Thread_local struct random random;
	static atomic_long threads;

	if (!random.state)
		random = random_stream(~(uint64_t)counter_add(&threads, 1));
	return &random;
}

void delays_enable(bool enabled)
{
	delays_off = !enabled;
}

void trap_set(const char *point, void (*action)(void))
{
	trap.point = point;
	trap.action = action;
}

bool trap_sprung(void)
{
	return !trap.point;
}

/* Spinning lets the other cores in; sleeping lets in the threads that have no core. */
static void thread_pause(struct random *random)
{
	struct timespec nap = { 0, 1000L * random_below(random, 60) };
	int saved = errno;

	if (random_one_in(random, 2))
		nanosleep(&nap, NULL);
	else
		for (unsigned int spins = random_below(random, 2 * SPIN_LIMIT); spins; spins--)
			spin_pause();
	errno = saved;
}

/* The fewer the visits to a place in the code, the likelier a pause: rare paths get their turn. */
void stress_delay(const char *point)
{
	uint64_t site = address_hash((uintptr_t)__builtin_return_address(0)) >> (64 - SITE_BITS);
	long count;

	if (trap.point && !strcmp(trap.point, point)) {
		trap.point = NULL;
		trap.action();
	}
	if (delays_off)
		return;
	count = counter_read(&visits[site]);
	if (random_one_in(thread_random(), (unsigned int)size_min(2 + count / 4, RAREST_PAUSE))) {
		counter_add(&visits[site], 1);
		thread_pause(thread_random());
	}
}

void faults_plan(long nth, bool lasting)
{
	faults.seen = 0;
	faults.last = lasting ? INT64_MAX : nth;
	faults.first = nth;
}

void faults_scatter(unsigned int n)
{
	faults.one_in = n;
}

const char *faults_stop(void)
{
	faults.first = 0;
	faults.one_in = 0;
	return atomic_exchange(&faults.point, NULL);
}

static bool fault_due(void)
{
	unsigned int one_in = atomic_load_explicit(&faults.one_in, memory_order_relaxed);
	long number, first = counter_read(&faults.first);

	if (!first)
		return one_in && random_one_in(thread_random(), one_in);
	number = counter_add(&faults.seen, 1) + 1;
	return first <= number && number <= counter_read(&faults.last);
}

bool stress_fail(const char *point)
{
	const char *none = NULL;

	if (!fault_due())
		return false;
	atomic_compare_exchange_strong_explicit(&faults.point, &none, point, memory_order_relaxed,
						memory_order_relaxed);
	return true;
}
