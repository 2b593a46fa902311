/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The engines' threads, and the order in which they take work.
 *
 * Without a seed a copy engine works like the hardware's ring: first in, first out, and a copy
 * that waits for a signal holds up those behind it. With a seed every engine takes any job that is
 * ready, after a random delay.
 *
 * Ringing a real doorbell costs no system call, and that must hold here if submission is to be
 * timed. So the client only marks engines; they are woken when it waits, or by a ticker thread,
 * which itself goes to sleep once the client has been quiet for a while.
 */
#include "engine.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

#include "queue.h"

#define ENGINES_PER_AGENT (ENGINE_PACKETS + 1)
#define TICK_INTERVAL_NS 200000
#define QUIET_TICKS 25
#define MAX_JITTER_NS 100000

struct engine {
	struct agent *agent;
	int kind;
	TAILQ_HEAD(, job) jobs;
	struct event work;
	unsigned int threads, running;
};

static struct engine engines[(1 + MAX_GPUS) * ENGINES_PER_AGENT];
_Static_assert(ARRAY_SIZE(engines) <= 64, "a mask has a bit for each engine");

static unsigned int held;
static int pending, running;
static uint64_t progress_ns;

static _Atomic uint64_t marked;
static atomic_bool client_active;
static struct event ticker;

uint64_t engine_bit(const struct engine *engine)
{
	return 1ull << (engine - engines);
}

void engines_wake(uint64_t mask)
{
	for (; mask; mask &= mask - 1)
		machine_post(&engines[__builtin_ctzll(mask)].work);
}

void engines_notify(uint64_t mask)
{
	if (!mask || handler_is_running()) {
		engines_wake(mask);
		return;
	}
	atomic_fetch_or_explicit(&marked, mask, memory_order_relaxed);
	atomic_store_explicit(&client_active, true, memory_order_relaxed);
	machine_post(&ticker);
}

void engines_flush(void)
{
	engines_wake(atomic_exchange_explicit(&marked, 0, memory_order_relaxed));
}

void engines_hold(unsigned int kinds)
{
	MACHINE_GUARD();
	held = kinds;
	engine_count_pending(0);
	engines_wake((1ull << ARRAY_SIZE(engines)) - 1);
}

void engine_count_pending(int amount)
{
	if (amount <= 0 || !pending)
		progress_ns = 0;
	pending += amount;
}

static void deadlock_check(void)
{
	MACHINE_GUARD();
	uint64_t now = clock_ns();

	if (!pending || running || held || !progress_ns)
		progress_ns = now;
	REQUIRE(5, now - progress_ns <= settings.hang_ns,
		"deadlock: %d copies or packets wait for signals that nothing completes", pending);
}

static void sleep_until(uint64_t ns)
{
	struct timespec until = timespec_from_ns(ns);

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

static void *ticker_main(void *unused)
{
	for (unsigned int quiet = 0;; quiet++) {
		if (quiet < QUIET_TICKS) {
			sleep_until(clock_ns() + TICK_INTERVAL_NS);
		} else {
			uint32_t prepared = event_prepare(&ticker);

			if (!atomic_load_explicit(&client_active, memory_order_relaxed))
				event_sleep(&ticker, prepared, settings.hang_ns / 4);
			deadlock_check();
		}
		if (atomic_exchange_explicit(&client_active, false, memory_order_relaxed))
			quiet = 0;
		engines_flush();
	}
	return unused;
}

static bool job_is_ready(struct job *job)
{
	return !job->ready || job->ready(job);
}

static struct job *engine_pick(struct engine *engine)
{
	bool is_gpu = engine->agent->processor;
	struct job *job, *choice = NULL;
	unsigned int seen = 0;

	if (is_gpu && (held & 1u << engine->kind))
		return NULL;
	TAILQ_FOREACH(job, &engine->jobs, link)
	{
		if (job_is_ready(job) && !machine_choose(++seen))
			choice = job;
		if (!settings.seed && (is_gpu || choice))
			break;
	}
	return choice;
}

static void engine_note_overlap(const struct engine *engine)
{
	const struct engine *siblings = engine - engine->kind;
	uint64_t busy = 0, most = counter_read(STANDIN_ENGINES_AT_ONCE);

	for (int kind = 0; kind < STANDIN_ENGINES; kind++)
		busy += siblings[kind].running > 0;
	if (engine->agent->processor && busy > most)
		counter_add(STANDIN_ENGINES_AT_ONCE, (int64_t)(busy - most));
}

/* A job takes effect at the end of its time, when a client that did not wait has moved on. */
static bool engine_step(struct engine *engine)
{
	struct job *job = engine_pick(engine);

	if (!job)
		return false;
	uint64_t delay =
		job->duration_ns + (machine_choose(4) == 1) * machine_choose(MAX_JITTER_NS);
	uint64_t now = clock_ns();

	TAILQ_REMOVE(&engine->jobs, job, link);
	engine->running++;
	running++;
	engine_note_overlap(engine);
	job->start_tick = clock_ticks();
	job->start(job);
	machine_unlock();
	if (delay)
		sleep_until(now + delay);
	job->run(job);
	machine_lock();
	engine->running--;
	running--;
	job->finish(job);
	return true;
}

static void *engine_main(void *data)
{
	struct engine *engine = data;

	prctl(PR_SET_TIMERSLACK, 1);
	for (;;) {
		uint32_t prepared = event_prepare(&engine->work);

		machine_lock();
		while (engine->kind == ENGINE_PACKETS ? queues_step(engine->agent) :
							engine_step(engine))
			;
		machine_unlock();
		event_sleep(&engine->work, prepared, FOREVER);
	}
	return NULL;
}

/* The thread takes only the signals that a kernel can raise itself. */
static void thread_start(void *(*body)(void *), void *data)
{
	sigset_t blocked, old;
	pthread_t thread;

	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGILL);
	pthread_sigmask(SIG_SETMASK, &blocked, &old);
	REQUIRE(0, !pthread_create(&thread, NULL, body, data), "cannot start an engine's thread");
	pthread_detach(thread);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
}

struct engine *engine_get(struct agent *agent, int kind)
{
	struct engine *engine = &engines[agent->id * ENGINES_PER_AGENT + kind];
	static bool ticking;

	if (engine->threads)
		return engine;
	engine->agent = agent;
	engine->kind = kind;
	TAILQ_INIT(&engine->jobs);
	do
		thread_start(engine_main, engine);
	while (++engine->threads < settings.concurrent_kernels && agent->processor &&
	       kind == STANDIN_COMPUTE);
	if (!ticking)
		thread_start(ticker_main, NULL);
	ticking = true;
	return engine;
}

void engine_add(struct engine *engine, struct job *job)
{
	job->engine = engine;
	TAILQ_INSERT_TAIL(&engine->jobs, job, link);
}

void job_complete(struct job *job, struct signal *signal, bool profiled, bool failed)
{
	if (signal) {
		signal->start_tick = profiled ? job->start_tick : 0;
		signal->end_tick = profiled ? clock_ticks() : 0;
	}
	engine_count_pending(-1);
	signal_complete(signal, failed);
}
