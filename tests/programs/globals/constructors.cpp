/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A declare-target object is constructed once on each device in use and destroyed at exit, and a
 * static host object may map and unmap data in its constructor and destructor.
 *
 * STDERR: \A(destroyed after [12] uses\n){2}\Z
 * STDERR: after 1 uses
 * STDERR: after 2 uses
 */
#include "check.h"

#pragma omp begin declare target
volatile int seed = 20;

struct Counter {
	int value, uses = 0;

	Counter() noexcept : value(++seed)
	{
	}

	~Counter()
	{
		if (uses)
			fprintf(stderr, "destroyed after %d uses\n", uses);
	}

	int use()
	{
		uses++;
		return value;
	}
};

Counter counter;
#pragma omp end declare target

static int cell[1];

static struct Owner {
	Owner() noexcept
	{
#pragma omp target enter data map(to : cell)
	}

	~Owner()
	{
#pragma omp target exit data map(from : cell)
		CHECK(cell[0] == 42);
	}
} owner;

int main()
{
	int seen = 0;

	require_device();
	for (int round = 0; round < 2; round++) {
#pragma omp target
		cell[0] += counter.use();
	}
#pragma omp target device(1) map(from : seen)
	seen = counter.use();
	CHECK(seen == 21 && counter.uses == 0);
	return 0;
}
