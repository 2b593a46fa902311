/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Storms in which libraries, threads and processes come and go while other threads offload.
 *
 * LIBRARY: yes
 */
#ifdef LIBRARY

#if __has_feature(thread_sanitizer)
/* ThreadSanitizer's atexit() would put off the library's unregistration until the process ends. */
extern void *__dso_handle;
int __cxa_atexit(void (*handler)(void *), void *argument, void *object);

__attribute__((visibility("hidden"))) int atexit(void (*handler)(void))
{
	return __cxa_atexit((void (*)(void *))handler, 0, &__dso_handle);
}
#endif

static long calls = 100;
#pragma omp declare target(calls)

/* Adds 1 to the counter. Returns the device's count of calls, which starts at 100 on each load. */
long library_call(long *counter)
{
	long before = 0;

#pragma omp target map(tofrom : counter[0 : 1]) map(from : before)
	{
#pragma omp atomic
		counter[0]++;
#pragma omp atomic capture
		before = calls++;
	}
	return before;
}

#else

#include <sys/wait.h>

#include "storm.h"

#define EVENTS 24 /* loads, forks or generations of threads, in each storm */

static long counters[MOST_THREADS];
static atomic_long increments, events;
static void (*event_make)(struct worker *worker);

static void counter_increment(struct worker *worker)
{
	counter_offload(&counters[worker_pick(worker)]);
	counter_add(&increments, 1);
}

/* Worker 0 makes the events, and the others offload until it has finished. */
static void events_make_or_offload(struct worker *worker)
{
	while (counter_read(&events) < EVENTS) {
		if (worker->number) {
			counter_increment(worker);
			usleep(20 * worker->count * worker->count / 8);
		} else {
			event_make(worker);
			counter_add(&events, 1);
		}
	}
}

static void events_storm(void (*make)(struct worker *), unsigned int threads)
{
	increments = events = 0;
	event_make = make;
	storm_checked(events_make_or_offload, threads, 0);
	EXPECT_EQUAL(counters_take(counters, MOST_THREADS), increments);
}

static void library_cycle(struct worker *worker)
{
	void *library = dlopen(getenv("OFFRAMP_STRESS_LIBRARY"), RTLD_NOW);
	long (*call)(long *);

	if (!library)
		FAIL("%s", dlerror());
	call = (long (*)(long *))dlsym(library, "library_call");
	for (unsigned int i = 0, calls = random_below(&worker->random, 4); i < calls; i++) {
		EXPECT_EQUAL(call(&counters[worker_pick(worker)]), 100 + i);
		counter_add(&increments, 1);
	}
	EXPECT(!dlclose(library));
}

static void library_unload(unsigned int threads)
{
	events_storm(library_cycle, threads);
}

static pthread_key_t farewell;

/* It names the device, since libomp cannot tell the default once its own destructor has run. */
static void farewell_run(void *value)
{
	long *counter = value;

#pragma omp target device(0) map(tofrom : counter[0 : 1])
#pragma omp atomic
	counter[0]++;
	counter_add(&increments, 1);
}

/* Leaves dormant entries behind, and offloads once more from a destructor. */
static void thread_live_briefly(struct worker *worker)
{
	long own[8] = { 0 };

	pthread_setspecific(farewell, &counters[worker_pick(worker)]);
	for (unsigned int i = random_below(&worker->random, COUNT(own)); i--;) {
		counter_offload(&own[i]);
		EXPECT_EQUAL(own[i], 1);
		counter_increment(worker);
	}
}

static void generation_run(struct worker *worker)
{
	storm_run(thread_live_briefly, 1 + worker_pick(worker), 0);
}

static void thread_exit(unsigned int threads)
{
	EXPECT(!pthread_key_create(&farewell, farewell_run));
	events_storm(generation_run, threads);
	pthread_key_delete(farewell);
}

/*
 * The child has lost the other threads in the middle of their constructs. Their data has no defined
 * value there, but mapping it must not hang, and the child's own data must work as ever. A GPU
 * cannot be used in a child at all.
 */
static void child_offload(void)
{
	long own[MOST_THREADS] = { 0 };

	for (int i = 0; i < MOST_THREADS && !ON_GPU; i++) {
		counter_offload(&own[i]);
		EXPECT_EQUAL(own[i], 1);
		EXPECT(!is_present(&own[i]));
		counter_offload(&counters[i]);
	}
	_Exit(EXIT_SUCCESS);
}

static void child_run(struct worker *worker)
{
	pid_t child;
	int status;

	counter_increment(worker);
	child = fork();
	if (!child)
		child_offload();
	EXPECT_EQUAL(waitpid(child, &status, 0), child);
	EXPECT_EQUAL(status, 0);
}

static void fork_during_regions(unsigned int threads)
{
	events_storm(child_run, threads);
}

int main(int argc, char **argv)
{
	static const struct stress_case cases[] = {
		{ "library_unload", .storm = library_unload },
		{ "thread_exit", .storm = thread_exit },
		{ "fork_during_regions", .storm = fork_during_regions },
	};

	if (argc > 1)
		require_device();
	return stress_main(cases, COUNT(cases), argv[1]);
}

#endif
