/* SPDX-License-Identifier: Apache-2.0 */
/* Mappers apply to every element and at every depth, however many components that makes. */
#include "scenarios.h"
#include "series.h"

struct bundle {
	int count;
	struct series own, *others;
};
#pragma omp declare mapper(struct bundle b) map(b.count, b.own, b.others, b.others[0 : b.count])

static struct series *series_make(int count)
{
	struct series *all = calloc(count, sizeof(*all));
	int *samples = calloc(count, sizeof(*samples));

	for (int i = 0; i < count; i++) {
		samples[i] = i;
		all[i] = (struct series){ 1, 0, &samples[i] };
	}
	return all;
}

static void series_free(struct series *all)
{
	free(all->samples);
	free(all);
}

/* More components than the 16 bits of MEMBER_OF can number. */
static void mapper_large_array(void)
{
	enum {
		N = 70000
	};
	struct series *all = series_make(N);

#pragma omp target map(tofrom : all[0 : N])
	for (int i = 0; i < N; i++)
		all[i].total = ++*all[i].samples;
	for (int i = 0; i < N; i++) {
		CHECK(all[i].total == i + 1 && all[i].samples == all->samples + i);
		CHECK(*all[i].samples == i + 1 && !is_present(all[i].samples));
	}
	CHECK(!is_present(all));
	series_free(all);
}

static void section_of_an_array(void)
{
	struct series *all = series_make(8);

#pragma omp target data map(tofrom : all[2 : 3])
	{
		CHECK(!is_present(all[1].samples) && !is_present(all[5].samples));
#pragma omp target
		all[4].total = ++*all[4].samples;
		CHECK(*all[4].samples == 4);
	}
	CHECK(all[4].total == 5 && *all[4].samples == 5);
	series_free(all);
}

static void array_with_always_update_and_delete(void)
{
	struct series *all = series_make(4);

#pragma omp target enter data map(to : all[0 : 4])
	*all[3].samples = 30;
#pragma omp target enter data map(always, to : all[0 : 4])
	*all[2].samples = 20;
#pragma omp target update to(all[2 : 1])
#pragma omp target
	all[1].total = *all[0].samples = *all[2].samples + *all[3].samples;
#pragma omp target update from(all[0 : 4])
	CHECK(all[1].total == 50 && *all[0].samples == 50);
#pragma omp target exit data map(delete : all[0 : 4])
	CHECK(!is_present(all) && !is_present(all[3].samples));
	series_free(all);
}

static void elements_share_one_buffer(void)
{
	int shared[1] = { 0 };
	struct series all[3] = { { 1, 0, shared }, { 1, 0, shared }, { 1, 0, shared } };

#pragma omp target map(tofrom : all[0 : 3])
	for (int i = 0; i < 3; i++)
		++*all[i].samples;
	CHECK(shared[0] == 3);
}

static void nested_mappers(void)
{
	int own[2] = { 100, 200 };
	struct series *others = series_make(6);
	struct bundle bundles[2] = { { 3, { 1, 0, own }, others },
				     { 3, { 1, 0, own + 1 }, others + 3 } };

#pragma omp target data map(tofrom : bundles[0 : 2])
	{
#pragma omp target map(alloc : bundles[0 : 2])
		for (struct bundle *b = bundles; b < bundles + 2; b++)
			for (int i = 0; i < b->count; i++)
				b->own.total = *b->others[i].samples += *b->own.samples;
		CHECK(*others[5].samples == 5);
	}
	for (int i = 0; i < 6; i++)
		CHECK(*others[i].samples == i + own[i / 3]);
	CHECK(bundles[1].own.total == 205 && bundles[1].own.samples == own + 1);
	CHECK(bundles[1].others == others + 3);
	series_free(others);
}

static void nested_mappers_inherit_always_and_delete(void)
{
	int own[1] = { 1 };
	struct bundle b = { 2, { 1, 0, own }, series_make(2) };

#pragma omp target enter data map(to : b)
#pragma omp target enter data map(to : b)
	*b.others[1].samples = 40;
#pragma omp target map(always, tofrom : b)
	*b.own.samples += *b.others[1].samples;
	CHECK(own[0] == 41);
#pragma omp target exit data map(delete : b)
	CHECK(!is_present(own) && !is_present(b.others[1].samples));
	series_free(b.others);
}

static void member_with_a_mapper(void)
{
	int samples[1] = { 1 };
	struct {
		int unused, scale;
		struct series series;
	} holder = { 0, 3, { 1, 0, samples } };

#pragma omp target map(to : holder.scale) map(tofrom : holder.series)
	holder.series.total = *holder.series.samples *= holder.scale;
	CHECK(holder.series.total == 3 && samples[0] == 3);
}

SCENARIOS(mapper_large_array, section_of_an_array, array_with_always_update_and_delete,
	  elements_share_one_buffer, nested_mappers, nested_mappers_inherit_always_and_delete,
	  member_with_a_mapper)
