/* SPDX-License-Identifier: Apache-2.0 */
/* Mapping mistakes, and correct code that looks like them. Tests find lines by their @labels. */
#include "scenario.h"

enum {
	N = 512,
	ROUNDS = 10
};

struct list {
	int length;
	double *values;
};

int __tgt_set_info_flag(uint32_t bits);
void ompx_dump_mapping_tables(void);

static double a[N], b[N], big[4 * N];
double global[N];
#pragma omp declare target(global)

static void fill(double *values, int count, double first)
{
	for (int i = 0; i < count; i++)
		values[i] = first + i;
}

static void increment(double *values)
{
#pragma omp target map(tofrom : values[0 : N])
	for (int i = 0; i < N; i++)
		values[i]++;
}

static void add(const double *from, double *to)
{
#pragma omp target map(to : from[0 : N]) map(tofrom : to[0 : N])
	for (int i = 0; i < N; i++)
		to[i] += from[i] + 1;
}

static void basic(void)
{
	printf("%p\n", (void *)a);
#pragma omp target enter data map(to : a) /* @basic_enter */
	printf("%p\n", omp_get_mapped_ptr(a, 0));
#pragma omp target teams num_teams(1) thread_limit(1) map(tofrom : a) /* @basic_target */
	a[0] = 7;
#pragma omp target update from(b) /* @basic_update */
#pragma omp target exit data map(from : a) /* @basic_exit */
	CHECK(a[0] == 7);
}

static void switched(void)
{
#pragma omp target enter data map(to : a)
	__tgt_set_info_flag(32);
#pragma omp target update from(a[1 : 2])
	__tgt_set_info_flag(0);
#pragma omp target exit data map(from : a)
}

static void dump(void)
{
#pragma omp target data map(ompx_hold, alloc : a) device(1)
	ompx_dump_mapping_tables();
}

static void leak(void)
{
#pragma omp target enter data map(to : a) /* @leak_first */
#pragma omp target data map(to : a)
	b[0]++;
#pragma omp target enter data map(alloc : a) /* @leak_second */
#pragma omp target enter data map(alloc : big) device(1) /* @leak_big */
	CHECK(!omp_target_associate_ptr(b, omp_target_alloc(64, 0), 64, 0, 0));
}

static void leak_held(void)
{
#pragma omp target data map(ompx_hold, to : a) /* @leak_held */
	exit(0);
}

/* More mappings than the report has history for. */
static void leak_many(void)
{
	static char bytes[100000];

	for (int i = 0; i < LENGTH(bytes); i++) {
#pragma omp target enter data map(alloc : bytes[i : 1]) /* @leak_many */
	}
}

static void repeat(void)
{
	fill(a, N, 1);
#pragma omp target data map(to : a)
	for (int round = 0; round < ROUNDS; round++) {
		a[0] += round == 4;
#pragma omp target update to(a) /* @repeat_to */
	}
	fill(big, 4 * N, 1);
#pragma omp target map(tofrom : big) map(from : b[0 : 1]) /* @repeat_back */
	b[0] = big[1];
}

static void repeat_routine(void)
{
	void *device = omp_target_alloc(sizeof(a), 0);

	/* A routine's place is its call instruction. */
#pragma nounroll
	for (int round = 0; round < ROUNDS; round++)
		CHECK(!omp_target_memcpy(device, a, sizeof(a), 0, 0, 0, omp_get_initial_device()));
	omp_target_free(device, 0);
}

static void churn(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		fill(a, N, round * N);
#pragma omp target map(to : a) map(from : big) /* @churn */
		for (int i = 0; i < 4 * N; i++)
			big[i] = a[i % N];
	}
}

static void stale_in(void)
{
#pragma omp target data map(to : a) map(alloc : b)
	{
		a[N - 1] = 42;
		fill(b, N, 1);
		global[0] = 1;
		for (int round = 0; round < 3; round++) {
#pragma omp target map(to : a) /* @stale_changed */
			(void)a[0];
		}
#pragma omp target map(to : b) /* @stale_unfilled */
		(void)b[0];
#pragma omp target map(to : global) /* @stale_global */
		(void)global[0];
	}
}

static void stale_out(void)
{
#pragma omp target enter data map(to : a, b)
#pragma omp target map(tofrom : a) /* @stale_lost */
	a[N - 1] = 1;
#pragma omp target map(from : b) /* @stale_late */
	b[0] = 1;
	CHECK(a[N - 1] == 0 && b[0] == 0);
#pragma omp target exit data map(release : a) map(from : b)
}

/* Functions with their own clauses, inside a region that keeps the data resident. */
static void clean_nested(void)
{
	static double scratch[N];

#pragma omp target data map(tofrom : a) map(from : b) map(alloc : scratch)
	for (int round = 0; round < ROUNDS; round++) {
		increment(a);
#pragma omp target
		for (int i = 0; i < N; i++)
			b[i] = scratch[i] = a[i];
		add(scratch, b);
		add(a, b);
	}
	CHECK(b[1] == 3 * ROUNDS + 2);
}

static void clean_halo(void)
{
#pragma omp target data map(tofrom : a)
	for (int round = 0; round < ROUNDS; round++) {
		increment(a);
#pragma omp target update from(a[64 : 64])
		fill(a, 64, a[64]);
#pragma omp target update to(a[0 : 64])
	}
}

/* The same zeros go in each round, but they undo what the device did. */
static void clean_reset(void)
{
	memset(b, 0, sizeof(b));
#pragma omp target data map(alloc : b)
	for (int round = 0; round < ROUNDS; round++) {
		double sum = 0;

#pragma omp target update to(b)
#pragma omp target map(tofrom : sum)
		sum += ++b[0];
		CHECK(sum == 1);
	}
}

static void clean_deep(void)
{
	struct list list = { N, a };

#pragma omp target data map(to : list) map(tofrom : list.values[0 : N])
	for (int round = 0; round < ROUNDS; round++) {
#pragma omp target map(tofrom : list)
		list.values[0]++;
	}
}

static void clean(void)
{
	clean_nested();
	clean_halo();
	clean_reset();
	a[0]++;
	clean_deep();
}

static void deferred(void)
{
#pragma omp target nowait map(tofrom : a)
	a[0]++;
#pragma omp taskwait
}

static void fatal(void)
{
#pragma omp target enter data map(to : a[0 : 8])
#pragma omp target enter data map(to : a[0 : 16])
}

static void odd_names(void);

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(basic),	  SCENARIO(switched),  SCENARIO(dump),	    SCENARIO(leak),
		SCENARIO(leak_held),	  SCENARIO(leak_many), SCENARIO(repeat),    SCENARIO(churn),
		SCENARIO(repeat_routine), SCENARIO(stale_in),  SCENARIO(stale_out), SCENARIO(clean),
		SCENARIO(deferred),	  SCENARIO(fatal),     SCENARIO(odd_names),
	};

	CHECK(argc == 2);
	return scenario_run(scenarios, LENGTH(scenarios), argv[1]);
}

/* As a compiler would call the runtime for a file and a variable with these names. */
static void odd_names(void)
{
	struct position {
		int32_t words[4];
		const char *text;
	};
	void __tgt_target_data_begin_mapper(struct position *, int64_t, int32_t, void **, void **,
					    int64_t *, int64_t *, const char **, void **);
	struct position at = { { 0 }, ";q\"b\\%s\t\xff\xc3\xa9\xed\xa0\x80.c;f\n;3;1;;" };
	const char *name = ";m[\"\xf0\x9f\x98\x80\"]\xe2\x82;x.c;1;1;;";
	int64_t size = sizeof(a), to = 1;
	void *address = a;

	__tgt_target_data_begin_mapper(&at, 0, 1, &address, &address, &size, &to, &name, NULL);
}
