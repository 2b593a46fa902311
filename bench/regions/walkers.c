/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The shape of a quantum Monte Carlo code. Each thread moves a crowd of walkers over one large
 * read-only table. A short kernel weighs each move, the host accepts or rejects it, and a second
 * kernel brings the walker's resident state up to date. Items are moves.
 *
 * The arithmetic is in integers, so the same walk done on the host must agree exactly.
 */
#include "../cbench/cbench.h"
#include "../support.h"
#include "regions.h"

#define SITES 65536
#define ORBITALS 64
#define TABLE_LENGTH ((size_t)SITES * ORBITALS) /* 32 MiB */
#define CROWD 8

struct crowd {
	long states[CROWD][ORBITALS];
	long weights[CROWD];
	uint64_t random;
	int64_t accepted;
};

static long *table;

static void table_setup(const struct cbench *bench)
{
	uint64_t random = 1;

	(void)bench;
	table = lines_alloc(TABLE_LENGTH * sizeof(*table));
	for (size_t i = 0; i < TABLE_LENGTH; i++)
		table[i] = (long)random_below(&random, 1024);
#pragma omp target enter data map(to : table[ : TABLE_LENGTH])
}

static void table_teardown(void)
{
#pragma omp target exit data map(release : table[ : TABLE_LENGTH])
	free(table);
}

static long move_weigh(const long *values, const long *state, size_t site, bool offload)
{
	long weight = 0;

#pragma omp target if (offload) map(to : values[ : TABLE_LENGTH], state[ : ORBITALS]) map(weight)
	for (int i = 0; i < ORBITALS; i++)
		weight += values[site * ORBITALS + i] * (state[i] + 1);
	return weight;
}

static void move_accept(const long *values, long *state, size_t site, bool offload)
{
#pragma omp target if (offload) map(to : values[ : TABLE_LENGTH]) map(state[ : ORBITALS])
	for (int i = 0; i < ORBITALS; i++)
		state[i] = (state[i] + values[site * ORBITALS + i]) % 1024;
}

static void crowd_walk(struct crowd *crowd, int64_t moves, bool offload)
{
	for (int64_t move = 0; move < moves; move++) {
		int walker = (int)(move % CROWD);
		size_t site = random_below(&crowd->random, SITES);
		long weight = move_weigh(table, crowd->states[walker], site, offload);

		if ((long)random_below(&crowd->random, 2 * crowd->weights[walker]) > weight)
			continue;
		move_accept(table, crowd->states[walker], site, offload);
		crowd->weights[walker] = weight;
		crowd->accepted++;
	}
}

static void walkers_run(struct cbench *bench)
{
	struct crowd crowd = { .random = cbench_thread_index(bench) + 1 }, expected = crowd;
	long (*states)[ORBITALS] = crowd.states;
	int64_t moves;

#pragma omp target data map(tofrom : states[ : CROWD])
	{
		moves = cbench_start(bench);
		crowd_walk(&crowd, moves, true);
		cbench_stop(bench);
	}
	crowd_walk(&expected, moves, false);
	cbench_check(bench, !memcmp(&crowd, &expected, sizeof(crowd)), "the host's walk agrees");
	cbench_set_counter(bench, "kernels", (double)(moves + crowd.accepted));
}

void walkers_register(int max_threads)
{
	cbench_register(&(struct cbench_spec){
		.name = "walkers",
		.run = walkers_run,
		.setup = table_setup,
		.teardown = table_teardown,
		.max_threads = max_threads,
	});
}
