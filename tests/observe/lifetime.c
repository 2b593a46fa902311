/* SPDX-License-Identifier: Apache-2.0 */
/* Observers must stay right while threads, libraries and processes come and go. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "scenario.h"

enum {
	THREADS = 8,
	WAVES = 5,
	REGIONS = 50,
	CYCLES = 20
};

#ifdef LIBRARY
void library_work(int *kept)
{
#pragma omp target enter data map(to : kept[0 : 1]) /* @library_enter */
#pragma omp target /* @library_target */
	(void)0;
}
#else
static char **arguments;
static atomic_int started;

/* With a device number it never calls libomp, which shuts down under running threads at exit. */
static void regions_run(int count)
{
	int value = 0;

	for (int i = 0; i < count; i++) {
#pragma omp target device(0) map(tofrom : value) /* @region */
		value++;
	}
	CHECK(value == count);
}

static void *worker(void *endless)
{
	regions_run(REGIONS);
	started++;
	while (endless)
		regions_run(REGIONS);
	return NULL;
}

static void waves(void)
{
	pthread_t threads[THREADS];

	for (int wave = 0; wave < WAVES; wave++) {
		for (int i = 0; i < THREADS; i++)
			CHECK(!pthread_create(&threads[i], NULL, worker, NULL));
		for (int i = 0; i < THREADS; i++)
			CHECK(!pthread_join(threads[i], NULL));
	}
}

static void shared(void)
{
	static int counters[128];

#pragma omp parallel num_threads(THREADS)
	for (int i = 0; i < 4 * REGIONS; i++) {
#pragma omp target map(tofrom : counters) /* @shared */
#pragma omp atomic
		counters[0]++;
	}
	CHECK(counters[0] == THREADS * 4 * REGIONS);
}

static void abandon(void)
{
	pthread_t thread;

	for (int i = 0; i < 4; i++)
		CHECK(!pthread_create(&thread, NULL, worker, &thread) && !pthread_detach(thread));
	while (started < 4)
		usleep(1000);
}

static void reload(void)
{
	static int kept[CYCLES];

	regions_run(1);
	for (int i = 0; i < CYCLES; i++) {
		void *library = dlopen(arguments[2], RTLD_NOW);

		CHECK(library);
		((void (*)(int *))dlsym(library, "library_work"))(&kept[i]);
		CHECK(!dlclose(library));
	}
}

static void single(void)
{
	regions_run(1);
}

/* One child offloads, one only exits, and one becomes a program that offloads. */
static void children(void)
{
	static int held;
	int status;

	regions_run(2);
#pragma omp target enter data map(to : held)
	for (int i = 0; i < 3; i++) {
		pid_t child = fork();

		if (!child && i == 0)
			regions_run(3);
		if (!child && i == 2)
			execl(arguments[0], arguments[0], "single", NULL);
		if (!child)
			exit(0);
		CHECK(waitpid(child, &status, 0) == child && !status);
	}
#pragma omp target exit data map(release : held)
	regions_run(2);
}

/* As a daemon does. Its own file then gets the number that the trace had. */
static void closer(void)
{
	regions_run(1);
	for (int fd = 3; fd < 64; fd++)
		close(fd);
	for (int i = 0; i < 8; i++)
		CHECK(open("own", O_WRONLY | O_CREAT, 0600) >= 0);
	CHECK(!chdir("/"));
	regions_run(1);
}

static long peak_kib(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss;
}

static void long_run(void)
{
	regions_run(10000);

	long before = peak_kib();

	regions_run(100000);
	printf("%ld\n", peak_kib() - before);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(waves),  SCENARIO(shared),   SCENARIO(abandon), SCENARIO(reload),
		SCENARIO(single), SCENARIO(children), SCENARIO(closer),	 SCENARIO(long_run),
	};

	CHECK(argc >= 2);
	arguments = argv;
	return scenario_run(scenarios, LENGTH(scenarios), argv[1]);
}
#endif
