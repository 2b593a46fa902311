/* SPDX-License-Identifier: Apache-2.0 */
/* Members copy when their own construct creates or ends the struct's mapping, each its own way. */
#include "scenarios.h"

struct record {
	int before, in, gap, out, both, after;
};

static void each_member_has_its_own_type(void)
{
	struct record r = { 1, 2, 3, 4, 5, 6 };

#pragma omp target map(to : r.in) map(from : r.out) map(tofrom : r.both)
	{
		r.out = r.in * 10;
		r.both += r.in;
		r.in = -1;
	}
	CHECK(r.before == 1 && r.in == 2 && r.gap == 3 && r.after == 6);
	CHECK(r.out == 20 && r.both == 7);
}

static void members_outside_the_span_are_absent(void)
{
	struct record r = { 0 };

#pragma omp target data map(to : r.in, r.both)
	CHECK(!is_present(&r.before) && is_present(&r.in) && !is_present(&r.after));
}

static void members_of_present_struct_copy_nothing(void)
{
	struct record r = { .in = 1, .out = 1 };

#pragma omp target data map(tofrom : r)
	{
		r.in = 2;
#pragma omp target map(to : r.in) map(from : r.out)
		r.out = r.in + 10;
		CHECK(r.out == 1);
#pragma omp target map(always, to : r.in) map(always, from : r.both)
		r.both = r.in + 20;
		CHECK(r.both == 22 && r.out == 1);
	}
	CHECK(r.out == 11);
}

static void members_count_as_one(void)
{
	struct record r = { .in = 1, .out = 2 };

#pragma omp target enter data map(to : r.in, r.out)
#pragma omp target enter data map(to : r.in, r.out)
	r.in = r.out = 0;
#pragma omp target exit data map(from : r.in, r.out)
	CHECK(r.in == 0 && r.out == 0);
#pragma omp target exit data map(from : r.in, r.out)
	CHECK(r.in == 1 && r.out == 2);
}

static void deleting_members_ends_the_struct(void)
{
	struct record r = { 0 };

#pragma omp target enter data map(to : r.in, r.out)
#pragma omp target enter data map(to : r.in, r.out)
#pragma omp target exit data map(delete : r.in, r.out)
	CHECK(!is_present(&r.in));
}

static void nested_members_and_sections(void)
{
	struct {
		char tag;
		struct record first;
		struct {
			short row[10];
			double weight;
		} second;
	} outer = { .first.out = 3, .second = { .row[4] = 5, .weight = 0.5 } };

#pragma omp target map(to : outer.first.out) \
	map(tofrom : outer.second.row[4 : 2], outer.second.weight)
	{
		outer.second.row[5] = outer.second.row[4] + outer.first.out;
		outer.second.weight *= 4;
	}
	CHECK(outer.second.row[5] == 8 && outer.second.weight == 2);
}

static void update_moves_one_member(void)
{
	struct record r = { 1, 1, 1, 1, 1, 1 };

#pragma omp target data map(tofrom : r)
	{
		r = (struct record){ 2, 2, 2, 2, 2, 2 };
#pragma omp target update to(r.in, r.both)
	}
	CHECK(r.before == 1 && r.in == 2 && r.gap == 1 && r.out == 1 && r.both == 2);
}

static void flexible_array_member(void)
{
	struct list {
		int count, items[];
	} *list = calloc(1, sizeof(*list) + 8 * sizeof(int));

	list->count = 8;
#pragma omp target map(to : list->count) map(from : list -> items[0 : 8])
	for (int i = 0; i < list->count; i++)
		list->items[i] = i;
	CHECK(list->items[7] == 7);
	free(list);
}

SCENARIOS(each_member_has_its_own_type, members_outside_the_span_are_absent,
	  members_of_present_struct_copy_nothing, members_count_as_one,
	  deleting_members_ends_the_struct, nested_members_and_sections, update_moves_one_member,
	  flexible_array_member)
