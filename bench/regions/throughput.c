/* SPDX-License-Identifier: Apache-2.0 */
/* Steps per second of each pattern, against threads. */
#include <omp.h>

#include "../cbench/cbench.h"
#include "../support.h"
#include "patterns.h"
#include "regions.h"

#define POOL_BLOCKS 100000
#define MAPPER_ROWS 1024
#define TEAMS_LENGTH 4096

static const char claim[] = "every step arrives exactly once, and nothing stays mapped";
static const struct pattern *current;
static struct pool pool;

static void fixture_setup(const struct cbench *bench)
{
	current = cbench_context(bench);
	pattern_begin(current);
	if (current->uses_pool)
		pool = pool_create(POOL_BLOCKS);
}

static void fixture_teardown(void)
{
	if (current->uses_pool)
		pool_destroy(pool);
	pattern_end(current);
}

static void pattern_run(struct cbench *bench)
{
	struct worker worker;

	worker_init(&worker, current, cbench_thread_index(bench), MAPPER_ROWS, pool);
	worker_run(&worker, 1);
	worker_run(&worker, cbench_start(bench));
	cbench_stop(bench);
	cbench_check(bench, worker_finish(&worker), claim);
}

/* Outside an OpenMP team a task is not deferred, so here the threads are one team's. */
static void pattern_run_in_team(struct cbench *bench)
{
	int64_t steps = 0, total = 0;
	bool right = true;

#pragma omp parallel num_threads(cbench_argument(bench)) reduction(&& : right) reduction(+ : total)
	{
		struct worker worker;

		worker_init(&worker, current, omp_get_thread_num(), MAPPER_ROWS, pool);
#pragma omp barrier
#pragma omp masked
		steps = cbench_start(bench);
#pragma omp barrier
		worker_run(&worker, steps);
#pragma omp barrier
#pragma omp masked
		cbench_stop(bench);
		right = worker_finish(&worker);
		total = steps;
	}
	cbench_set_items(bench, total);
	cbench_check(bench, right, claim);
	cbench_check(bench, total == steps * cbench_argument(bench), "the team has every thread");
}

/* One deep copy of many rows, none of which the device has seen. Items are rows. */
static void deep_copy_run(struct cbench *bench)
{
	struct worker worker;

	worker_init(&worker, pattern_named("mapper"), 0, (int)cbench_argument(bench), pool);
	worker_run(&worker, cbench_start(bench));
	cbench_stop(bench);
	cbench_set_items(bench, worker.steps * worker.row_count);
	cbench_check(bench, worker_finish(&worker), claim);
}

/* A kernel that forks, on resident data: most of its cost is libomp's. */
static void teams_run(struct cbench *bench)
{
	long *sums = lines_alloc(TEAMS_LENGTH * sizeof(*sums));
	int64_t steps;

#pragma omp target data map(tofrom : sums[ : TEAMS_LENGTH])
	{
		steps = cbench_start(bench);
		for (int64_t step = 0; step < steps; step++) {
#pragma omp target teams distribute parallel for map(tofrom : sums[ : TEAMS_LENGTH])
			for (int i = 0; i < TEAMS_LENGTH; i++)
				sums[i] += i;
		}
		cbench_stop(bench);
	}
	for (int i = 0; i < TEAMS_LENGTH; i++)
		cbench_check(bench, sums[i] == steps * i,
			     "each iteration runs once in each region");
	free(sums);
}

static void pattern_register(const struct pattern *pattern, int max_threads)
{
	struct cbench_spec spec = {
		.name = pattern->name,
		.run = pattern->deferred ? pattern_run_in_team : pattern_run,
		.setup = fixture_setup,
		.teardown = fixture_teardown,
		.context = pattern,
	};

	if (pattern->deferred)
		spec.range = (typeof(spec.range)){ "threads", 1, max_threads, 2 };
	else
		spec.max_threads = max_threads;
	cbench_register(&spec);
}

void throughput_register(int max_threads)
{
	cbench_register(&(struct cbench_spec){
		.name = "deep_copy",
		.run = deep_copy_run,
		.range = { "rows", 10000, 1000000, 10 },
		.iterations = 1,
	});
	for (const struct pattern *pattern = patterns; pattern->name; pattern++)
		pattern_register(pattern, max_threads);
	cbench_register(
		&(struct cbench_spec){ .name = "teams", .run = teams_run, .max_threads = 2 });
}
