/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Benchmarks in C on Google Benchmark, with its flags, thread ranges, counters and JSON.
 *
 *	static void add(struct cbench *bench)
 *	{
 *		for (int64_t left = cbench_start(bench); left; left--)
 *			step();
 *		cbench_stop(bench);
 *		cbench_check(bench, sum_is_right(), "every step adds one");
 *	}
 *
 *	cbench_register(&(struct cbench_spec){ .name = "add", .run = add, .max_threads = 16 });
 *	return cbench_main(argc, argv);
 *
 * A run's time is the wall time from the first thread's start to the last thread's stop. Google
 * Benchmark's own clock averages over threads, which flatters runs with more threads than cores.
 */
#ifndef CBENCH_H
#define CBENCH_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One thread's part in one run. */
struct cbench;

struct cbench_spec {
	const char *name;
	/* Called on each thread, and again with more iterations until a run lasts long enough. */
	void (*run)(struct cbench *bench);
	/* Optional. Called once around all consecutive runs that have the same argument. */
	void (*setup)(const struct cbench *bench);
	void (*teardown)(void);
	const void *context;
	/* Optional. Arguments go from `first` to `last` through the powers of `factor`. */
	struct {
		const char *name;
		int64_t first, last;
		int factor;
	} range;
	/* Optional. Thread counts double from 1 up to this. */
	int max_threads;
	/* Optional. A fixed count for each thread, instead of --benchmark_min_time. */
	int64_t iterations;
};

/* The spec is copied; what it points to must last. */
void cbench_register(const struct cbench_spec *spec);
/* Returns an exit status: not 0 for a bad flag, a filter that matches nothing or a failed check. */
int cbench_main(int argc, char **argv);

/* Wait for the other threads and start the clock. Returns how many iterations to do. */
int64_t cbench_start(struct cbench *bench);
/* Stop the clock and wait for the other threads. */
void cbench_stop(struct cbench *bench);
/* After cbench_stop(): report this time instead, if only a part of each iteration counts. */
void cbench_set_seconds(struct cbench *bench, double seconds);
/* A monotonic clock, in seconds. */
double cbench_now(void);

const void *cbench_context(const struct cbench *bench);
int64_t cbench_argument(const struct cbench *bench);
int cbench_threads(const struct cbench *bench);
int cbench_thread_index(const struct cbench *bench);

/* These are summed over threads. Items and bytes are reported per second. */
void cbench_set_items(struct cbench *bench, int64_t items); /* default: the iterations */
void cbench_set_bytes(struct cbench *bench, int64_t bytes);
void cbench_set_counter(struct cbench *bench, const char *name, double value);

/* Unless `holds`, report the run as an error instead of a figure. `claim` must last. */
void cbench_check(struct cbench *bench, bool holds, const char *claim);

/* Make the compiler believe that the object is read and written here. */
static inline void cbench_use(const void *object)
{
	__asm__ volatile("" : : "r"(object) : "memory");
}

#ifdef __cplusplus
}
#endif

#endif
