/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What the stress programs share. Each lists its cases when run without an argument, and runs the
 * one that is named otherwise. run.py supplies seeds and time limits.
 */
#ifndef OFFRAMP_STRESS_STRESS_H
#define OFFRAMP_STRESS_STRESS_H

#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "random.h"

#define MOST_THREADS 64
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define FAIL(...) stress_stop(__FILE__, __LINE__, __VA_ARGS__)
#define EXPECT(condition) ((condition) ? (void)0 : FAIL("expected %s", #condition))
#define EXPECT_EQUAL(a, b) stress_equal(__FILE__, __LINE__, #a " == " #b, (long)(a), (long)(b))

__attribute__((noreturn, format(printf, 3, 4))) static inline void
stress_stop(const char *file, int line, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	printf("%s:%d: ", file, line);
	vprintf(format, args);
	printf("\n");
	va_end(args);
	fflush(stdout);
	raise(SIGABRT); /* a debugger stops here, and libFuzzer saves its input */
	_Exit(EXIT_FAILURE);
}

static inline void stress_equal(const char *file, int line, const char *text, long a, long b)
{
	if (a != b)
		stress_stop(file, line, "expected %s, but %ld != %ld", text, a, b);
}

/* The tests' own counters are relaxed, so that they lend the runtime no ordering that it lacks. */
static inline long counter_add(atomic_long *counter, long amount)
{
	return atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

static inline long counter_read(atomic_long *counter)
{
	return atomic_load_explicit(counter, memory_order_relaxed);
}

struct worker {
	unsigned int number, count;
	unsigned int rounds;
	struct random random;
	void (*body)(struct worker *worker);
	pthread_barrier_t *barrier; /* for all the workers of a storm */
	pthread_t thread;
};

static inline void *worker_main(void *argument)
{
	struct worker *worker = argument;

	pthread_barrier_wait(worker->barrier);
	worker->body(worker);
	return NULL;
}

/* Run `body` on new threads, which share out the rounds. Returns how many they made in all. */
static inline long storm_run(void (*body)(struct worker *), unsigned int threads,
			     unsigned int rounds)
{
	struct worker workers[MOST_THREADS];
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, threads);
	for (unsigned int i = 0; i < threads; i++) {
		workers[i] = (struct worker){ .number = i,
					      .count = threads,
					      .rounds = rounds / threads,
					      .random = random_stream(threads * MOST_THREADS + i),
					      .body = body,
					      .barrier = &barrier };
		EXPECT(!pthread_create(&workers[i].thread, NULL, worker_main, &workers[i]));
	}
	for (unsigned int i = 0; i < threads; i++)
		pthread_join(workers[i].thread, NULL);
	pthread_barrier_destroy(&barrier);
	return (long)(rounds / threads) * threads;
}

/* Has one of the two functions. A storm is run with few, some and many threads. */
struct stress_case {
	const char *name;
	void (*storm)(unsigned int threads);
	void (*once)(void);
};

static inline void stress_case_run(const struct stress_case *chosen)
{
	struct random random = random_stream(0);

	if (chosen->once) {
		chosen->once();
		return;
	}
	chosen->storm(2);
	chosen->storm(3 + random_below(&random, 14));
	chosen->storm(MOST_THREADS);
}

static inline int stress_main(const struct stress_case *cases, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++) {
		if (!name) {
			puts(cases[i].name);
		} else if (!strcmp(name, cases[i].name)) {
			stress_case_run(&cases[i]);
			return EXIT_SUCCESS;
		}
	}
	if (name)
		FAIL("there is no case named %s", name);
	return EXIT_SUCCESS;
}

#endif
