/* SPDX-License-Identifier: Apache-2.0 */
/* Everyday programs. They are small enough for an emulator. */
#include "scenarios.h"

enum {
	N = 3000,
	THREADS = 8
};

static void saxpy(void)
{
	static float x[N], y[N];
	float a = 2;

	for (int i = 0; i < N; i++)
		x[i] = (float)i, y[i] = 1;
#pragma omp target teams distribute parallel for map(to : x) map(tofrom : y)
	for (int i = 0; i < N; i++)
		y[i] += a * x[i];
	for (int i = 0; i < N; i++)
		CHECK(y[i] == (float)(2 * i + 1));
}

static long sum_below(int count)
{
	long sum = 0;

#pragma omp target teams distribute parallel for reduction(+ : sum)
	for (int i = 0; i < count; i++)
		sum += i;
	return sum;
}

/* The second has wider records than the first. */
static void reduction(void)
{
	double highest = 0, total = 5;

	CHECK(sum_below(N) == N * (N - 1L) / 2);
#pragma omp target teams distribute parallel for reduction(max : highest) reduction(+ : total) \
	num_teams(7)
	for (int i = 0; i < N; i++) {
		highest = i % 1000 > highest ? i % 1000 : highest;
		total += 0.5;
	}
	CHECK(highest == 999 && total == 5 + 0.5 * N);
	CHECK(sum_below(10) == 45);
}

static void pointer_chase(void)
{
	static struct node {
		struct node *next;
		int value;
	} storage[100];
	struct node *head = NULL;
	int sum = 0;

	for (int i = 0; i < LENGTH(storage); i += 2) {
		struct node *node = &storage[i];

		*node = (struct node){ head, i };
#pragma omp target enter data map(to : node[0 : 1])
#pragma omp target enter data map(to : node->next[0 : 1]) if (head)
		head = node;
	}
	for (struct node *node = head; node->next; node = node->next) {
#pragma omp target enter data map(always, to : node->next[0 : 1])
	}
#pragma omp target map(tofrom : sum)
	for (struct node *node = head; node; node = node->next)
		sum += node->value;
	CHECK(sum == 50 * 49);
	for (struct node *node = head; node; node = node->next) {
#pragma omp target exit data map(delete : node[0 : 1])
	}
}

static void nowait_pipeline(void)
{
	static int blocks[6][N];

	for (int b = 0; b < LENGTH(blocks); b++) {
		int *block = blocks[b];

		for (int i = 0; i < N; i++)
			block[i] = b + i;
#pragma omp target enter data map(to : block[0 : N]) nowait depend(out : block[0])
		for (int stage = 1; stage <= 2; stage++) {
#pragma omp target teams distribute parallel for nowait depend(inout : block[0])
			for (int i = 0; i < N; i++)
				block[i] = 3 * block[i] + stage;
		}
#pragma omp target exit data map(from : block[0 : N]) nowait depend(in : block[0])
	}
#pragma omp taskwait
	for (int b = 0; b < LENGTH(blocks); b++)
		for (int i = 0; i < N; i++)
			CHECK(blocks[b][i] == 9 * (b + i) + 5);
}

static void eight_threads(void)
{
	static int table[256];

	for (int i = 0; i < LENGTH(table); i++)
		table[i] = i * i;
#pragma omp parallel for num_threads(THREADS)
	for (int thread = 0; thread < THREADS; thread++) {
		int mine[256] = { 0 };

		for (int round = 0; round < 5; round++) {
#pragma omp target teams distribute parallel for map(to : table) map(tofrom : mine)
			for (int i = 0; i < LENGTH(mine); i++)
				mine[i] += table[i] + thread;
		}
		for (int i = 0; i < LENGTH(mine); i++)
			CHECK(mine[i] == 5 * (i * i + thread));
		CHECK(sum_below(500 + thread) == (500 + thread) * (499L + thread) / 2);
	}
}

static void arguments_of_every_width(void)
{
	struct {
		double weights[5];
	} copied = { { 1, 2, 3, 4, 5 } };
	char c = -3;
	short s = 300;
	int i = -70000;
	long l = 1L << 40;
	float f = 0.25f;
	double d = 1e10, sum = 0;

#pragma omp target firstprivate(copied) map(from : sum)
	sum = (double)(c + s + i + l) + f + d + copied.weights[4];
	CHECK(sum == (double)(c + s + i + l) + f + d + 5);
}

int counter = 40;
#pragma omp declare target(counter)

static void globals_and_device_environment(void)
{
	int number = -1, count = -1;

#pragma omp target map(from : number, count)
	{
		counter += 2;
		number = omp_get_device_num();
		count = omp_get_num_devices();
	}
	CHECK(counter == 40);
#pragma omp target update from(counter)
	CHECK(counter == 42);
	CHECK(runs_on_llvm() ||
	      (number == omp_get_default_device() && count == omp_get_num_devices()));
}

SCENARIOS(saxpy, reduction, pointer_chase, nowait_pipeline, eight_threads, arguments_of_every_width,
	  globals_and_device_environment)
