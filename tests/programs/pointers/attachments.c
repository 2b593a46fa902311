/* SPDX-License-Identifier: Apache-2.0 */
/* Copies go around an attached pointer, so each side keeps its own current value. */
#include "scenarios.h"

struct scaled {
	int factor;
	int *values;
	int after;
};

struct pair {
	int *front, *back;
	int step;
};

static void copy_in_keeps_attached_pointer(void)
{
	int values[1] = { 1 };
	struct scaled s = { 2, values, 0 };

#pragma omp target enter data map(to : s, s.values[0 : 1])
	s.factor = 3;
	s.after = 1;
#pragma omp target update to(s)
#pragma omp target
	s.values[0] *= s.factor * s.after;
	s.factor = 5;
	s.after = 2;
#pragma omp target map(always, to : s)
	s.values[0] *= s.factor * s.after;
	CHECK(values[0] == 1);
#pragma omp target exit data map(from : s, s.values[0 : 1])
	CHECK(values[0] == 30 && s.values == values);
}

static void update_keeps_current_host_pointer(void)
{
	int first[4] = { 0 }, second[4] = { 0 };
	struct pair p = { first, second, 0 };

#pragma omp target enter data map(to : p, p.front[0 : 4], p.back[0 : 4])
#pragma omp target
	p.step = 1;
	p.front = second;
	p.back = first;
#pragma omp target update from(p)
	CHECK(p.step == 1 && p.front == second && p.back == first);
#pragma omp target map(always, from : p)
	p.step = 2;
	CHECK(p.step == 2 && p.front == second && p.back == first);
#pragma omp target exit data map(release : first, second)
#pragma omp target exit data map(from : p)
	CHECK(p.front == second && p.back == first);
}

static void update_keeps_current_device_pointer(void)
{
	int first[1] = { 1 }, second[1] = { 2 };
	struct pair p = { first, second, 0 };

#pragma omp target data map(tofrom : p, p.front[0 : 1], p.back[0 : 1])
	{
#pragma omp target
		p.front = p.back;
#pragma omp target update to(p)
#pragma omp target
		p.step = p.front[0];
	}
	CHECK(p.step == 2 && p.front == first);
}

static void copy_of_part_of_a_pointer_skips_it(void)
{
	int values[1] = { 1 };
	struct scaled s = { 2, values, 3 };
	char *bytes = (char *)&s;

#pragma omp target data map(tofrom : s, s.values[0 : 1])
	{
		for (size_t cut = 1; cut < sizeof(s); cut++) {
#pragma omp target update to(bytes[0 : cut])
#pragma omp target update from(bytes[cut : sizeof(s) - cut])
			CHECK(s.values == values);
		}
#pragma omp target
		s.values[0] = s.factor * s.after;
		CHECK(values[0] == 1);
	}
	CHECK(values[0] == 6);
}

static void new_pointee_is_attached_again(void)
{
	int buffers[3][1] = { { 0 } };
	struct scaled s = { 0 };

#pragma omp target data map(tofrom : s)
	for (int i = 0; i < 6; i++) {
		s.values = buffers[i % 3];
#pragma omp target data map(tofrom : s.values[0 : 1])
#pragma omp target
		s.values[0] += i;
	}
	CHECK(buffers[0][0] == 3 && buffers[1][0] == 5 && buffers[2][0] == 7);
	CHECK(s.values == buffers[2]);
}

static void new_struct_is_attached_to_present_pointee(void)
{
	int values[8] = { 0 };
	struct scaled s = { 4, values, 0 };

#pragma omp target data map(tofrom : values[2 : 4])
	{
#pragma omp target map(to : s, s.values[2 : 4])
		s.values[3] = s.factor;
#pragma omp target map(to : s, s.values[3 : 0])
		s.values[4] = s.factor;
		CHECK(values[3] == 0 && values[4] == 0);
	}
	CHECK(values[3] == 4 && values[4] == 4);
}

static void unattached_pointer_is_plain_data(void)
{
	int first[1] = { 0 };
	struct pair p = { first, NULL, 0 };

#pragma omp target map(tofrom : p, p.front[0 : 1])
	p.back = (int *)64;
	CHECK(p.front == first && p.back == (int *)64);
}

static void pointer_into_its_own_struct(void)
{
	struct {
		int *cursor, room[4];
	} s = { NULL, { 0 } };

	s.cursor = s.room;
#pragma omp target map(tofrom : s, s.cursor[0 : 4])
	s.cursor[2] = 7;
	CHECK(s.room[2] == 7 && s.cursor == s.room);
}

static void ring_of_structs(void)
{
	enum {
		N = 5
	};
	struct link {
		struct link *next;
		int visits;
	} *links[N], *start;

	for (int i = 0; i < N; i++)
		links[i] = calloc(1, sizeof(struct link));
	for (int i = 0; i < N; i++)
		links[i]->next = links[(i + 1) % N];
	start = links[0];
	for (int i = 0; i < N; i++) {
		struct link *link = links[i];

#pragma omp target enter data map(to : link[0 : 1])
#pragma omp target enter data map(always, to : link->next[0 : 1])
	}
#pragma omp target
	for (int i = 0; i < 2 * N; i++, start = start->next)
		start->visits++;
	for (int i = 0; i < N; i++) {
		struct link *link = links[i];

#pragma omp target update from(link[0 : 1])
#pragma omp target exit data map(delete : link[0 : 1])
		CHECK(link->visits == 2 && link->next == links[(i + 1) % N]);
	}
	for (int i = 0; i < N; i++)
		free(links[i]);
}

static void update_one_element_among_many_attached(void)
{
	enum {
		N = 30000,
		STEP = 7919
	};
	static struct scaled cells[N];
	static int values[N];

#pragma omp target enter data map(to : cells)
	for (int k = 0, i = 0; k < N; k++, i = (i + STEP) % N) {
		struct scaled *cell = &cells[i];

		values[i] = i;
		cell->values = &values[i];
#pragma omp target enter data map(to : cell->values[0 : 1])
	}
#pragma omp target
	for (int i = 0; i < N; i++)
		cells[i].factor = cells[i].after = *cells[i].values;
	for (int i = 0; i < N; i++) {
#pragma omp target update from(cells[i].factor)
		CHECK(cells[i].factor == i && cells[i].after == 0);
	}
#pragma omp target update from(cells)
	for (int i = 0; i < N; i++) {
		CHECK(cells[i].after == i && cells[i].values == &values[i]);
#pragma omp target exit data map(release : values[i : 1])
	}
#pragma omp target exit data map(release : cells)
}

SCENARIOS(copy_in_keeps_attached_pointer, update_keeps_current_host_pointer,
	  update_keeps_current_device_pointer, copy_of_part_of_a_pointer_skips_it,
	  new_pointee_is_attached_again, new_struct_is_attached_to_present_pointee,
	  unattached_pointer_is_plain_data, pointer_into_its_own_struct, ring_of_structs,
	  update_one_element_among_many_attached)
