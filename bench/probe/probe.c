/* SPDX-License-Identifier: Apache-2.0 */
/*
 * For each PATTERN:N on the command line, two threads do N steps of warm-up, and then mark in
 * Valgrind's log a window of further steps. sharing.py reads the accesses between the marks.
 *
 * The layout is the worst for false sharing: one thread allocates and maps both threads' data, so
 * their blocks and entries come from one heap and are neighbours in the table.
 */
#include <dlfcn.h>
#include <link.h>
#include <omp.h>
#include <pthread.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

#include "../regions/patterns.h"
#include "../support.h"

#define POOL_BLOCKS 32 /* for each thread */
#define STEPS 16
#define MAPPER_ROWS 48
#define MAPPER_STEPS 2

/* glibc's allocator takes its locks without a call, so entering it counts as taking one. */
static const char *const lock_functions[] = {
	"pthread_mutex_lock",
	"pthread_mutex_trylock",
	"pthread_rwlock_rdlock",
	"pthread_rwlock_wrlock",
	"pthread_spin_lock",
	"sem_wait",
	"malloc",
	"calloc",
	"realloc",
	"posix_memalign",
	"aligned_alloc",
	"free",
};

static pthread_barrier_t barrier;
static struct worker workers[2];

/* Faults for the check to find. Each word is one thread's own, but the two share a line. */
static _Alignas(64) volatile long neighbours[8];

static void step_false_sharing(struct worker *worker)
{
	if (worker == &workers[0])
		neighbours[0] = 1;
	else
		worker->a[0] += neighbours[7];
	worker->a[0]++;
}

static void step_mutex(struct worker *worker)
{
	pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&own);
	worker->a[0]++;
	pthread_mutex_unlock(&own);
}

static void step_system_call(struct worker *worker)
{
	worker->a[0] += getpid() > 0;
}

static const struct pattern *pattern_find(const char *name)
{
	static const struct pattern controls[] = {
		{ .name = "control_false_sharing", .step = step_false_sharing },
		{ .name = "control_mutex", .step = step_mutex },
		{ .name = "control_system_call", .step = step_system_call },
	};

	for (size_t i = 0; i < sizeof(controls) / sizeof(controls[0]); i++)
		if (!strcmp(controls[i].name, name))
			return &controls[i];
	return pattern_named(name);
}

static void thread_run(struct worker *worker, const char *label)
{
	int64_t steps = worker->pattern->uses_rows ? MAPPER_STEPS : STEPS;

	worker_run(worker, strtol(strchr(label, ':') + 1, NULL, 10));
	pthread_barrier_wait(&barrier);
	VALGRIND_PRINTF("open %s %ld\n", label, (long)steps);
	worker_run(worker, steps);
	VALGRIND_PRINTF("close\n");
	pthread_barrier_wait(&barrier);
}

/* The threads have the even and the odd blocks of the pool. */
static bool pattern_probe(const char *label, struct pool pool)
{
	const struct pattern *pattern = pattern_find(strndupa(label, strcspn(label, ":")));
	static _Alignas(64) long *halves[2][POOL_BLOCKS];
	bool right = true;

	pattern_begin(pattern);
	for (size_t i = 0; i < pool.count; i++)
		halves[i % 2][i / 2] = pool.blocks[i];
	for (int i = 0; i < 2; i++)
		worker_init(&workers[i], pattern, i, MAPPER_ROWS,
			    (struct pool){ halves[i], POOL_BLOCKS });
#pragma omp parallel num_threads(2)
	thread_run(&workers[omp_get_thread_num()], label);
	for (int i = 0; i < 2; i++)
		right &= worker_finish(&workers[i]);
	pattern_end(pattern);
	return right;
}

static int module_announce(struct dl_phdr_info *module, size_t size, void *unused)
{
	(void)size, (void)unused;
	VALGRIND_PRINTF("module %lx %s\n", (unsigned long)module->dlpi_addr, module->dlpi_name);
	return 0;
}

int main(int argc, char **argv)
{
	struct pool pool;

	device_require();
	pool = pool_create(2 * POOL_BLOCKS);
	pthread_barrier_init(&barrier, NULL, 2);
	dl_iterate_phdr(module_announce, NULL);
	for (size_t i = 0; i < sizeof(lock_functions) / sizeof(lock_functions[0]); i++)
		VALGRIND_PRINTF("lock %p %s\n", dlsym(RTLD_DEFAULT, lock_functions[i]),
				lock_functions[i]);
	for (int i = 1; i < argc; i++) {
		if (!strchr(argv[i], ':')) {
			fprintf(stderr, "%s is not PATTERN:N\n", argv[i]);
			return 2;
		}
		if (!pattern_probe(argv[i], pool)) {
			fprintf(stderr, "wrong result in %s\n", argv[i]);
			return 1;
		}
	}
	pool_destroy(pool);
	return 0;
}
