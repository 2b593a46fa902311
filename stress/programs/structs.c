/* SPDX-License-Identifier: Apache-2.0 */
/* Storms on structs: their members, and the pointers that are attached inside them. */
#include "storm.h"

struct node {
	long first, between, last;
	long *data;
	struct node *peer;
};

#pragma omp declare mapper(deep : struct node node) map(node, node.data[0 : 1])

/* Nodes 2n and 2n + 1 are each other's peers. */
static struct node nodes[MOST_THREADS];
static long data[MOST_THREADS];

/*
 * Each round must have added `to_nodes` and `to_data`, and left the host's pointers as they were.
 */
static void nodes_storm(void (*body)(struct worker *), unsigned int threads, long to_nodes,
			long to_data)
{
	long total, sum = 0;

	for (int i = 0; i < MOST_THREADS; i++)
		nodes[i] = (struct node){ .between = i, .data = &data[i], .peer = &nodes[i ^ 1] };
	total = storm_checked(body, threads, ROUNDS / 2);
	for (int i = 0; i < MOST_THREADS; i++) {
		EXPECT(nodes[i].data == &data[i] && nodes[i].peer == &nodes[i ^ 1]);
		EXPECT_EQUAL(nodes[i].between, i);
		sum += nodes[i].first + nodes[i].last;
	}
	EXPECT_EQUAL(sum, to_nodes * total);
	EXPECT_EQUAL(counters_take(data, MOST_THREADS), to_data * total);
}

static void members_increment(struct worker *worker)
{
	for (unsigned int i = 0; i < worker->rounds; i++) {
		struct node *node = &nodes[worker_pick(worker)];

#pragma omp target map(tofrom : node->first, node->last)
		{
#pragma omp atomic
			node->first++;
#pragma omp atomic
			node->last++;
		}
	}
}

static void struct_members(unsigned int threads)
{
	nodes_storm(members_increment, threads, 2, 0);
}

/* Returns whether the struct's pointer led to the device's copy of the data. */
static bool deep_copy_increment(struct node *node, long *pointee)
{
	bool attached = false;

#pragma omp target data map(to : node[0 : 1]) map(tofrom : node -> data[0 : 1])
#pragma omp target map(from : attached)
	{
		attached = node->data == pointee;
#pragma omp atomic
		pointee[0]++;
	}
	return attached;
}

/* One side also comes and goes by itself, so it may be replaced between a construct's claims. */
static void deep_copies_increment(struct worker *worker)
{
	int (*trim)(int) = OFFRAMP_FUNCTION(offramp_trim);

	for (unsigned int i = 0; i < worker->rounds; i++) {
		unsigned int number = 2 * worker_pick(worker) + i / 32 % 2;
		struct node *node = &nodes[number];

		EXPECT(deep_copy_increment(node, &data[number]));
		if (number % 2) {
#pragma omp target data map(to : node[0 : 1])
			EXPECT(is_present(node));
			counter_offload(&data[MOST_THREADS - 1]);
			continue;
		}
		if (random_one_in(&worker->random, 4))
			trim(omp_get_default_device());
		counter_offload(&data[number]);
	}
}

static void shared_deep_copy(unsigned int threads)
{
	nodes_storm(deep_copies_increment, threads, 0, 2);
}

/* One thread updates whole structs, and must go around the pointers that the others attach. */
static void nodes_update_or_attach(struct worker *worker)
{
	for (unsigned int i = 0; i < worker->rounds; i++) {
		unsigned int number = worker_pick(worker);
		struct node *node = &nodes[number];

		if (!worker->number) {
#pragma omp target data map(to : node[0 : 1])
			for (int update = 0; update < 4; update++) {
#pragma omp target update to(node[0 : 1])
			}
		}
		EXPECT(deep_copy_increment(node, &data[number]));
	}
}

static void update_against_attach(unsigned int threads)
{
	nodes_storm(nodes_update_or_attach, threads, 0, 1);
}

static void mapped_pairs_increment(struct worker *worker)
{
	for (unsigned int i = 0; i < worker->rounds; i++) {
		struct node *pair = &nodes[2 * worker_pick(worker)];

#pragma omp target map(mapper(deep), tofrom : pair[0 : 2])
		{
#pragma omp atomic
			pair[i % 2].first++;
#pragma omp atomic
			pair[i % 2].data[0]++;
		}
	}
}

static void shared_mapper(unsigned int threads)
{
	nodes_storm(mapped_pairs_increment, threads, 1, 1);
}

/* Half of the constructs name each of two peers first, and each attaches the other to it. */
static void peers_increment(struct worker *worker)
{
	for (unsigned int i = 0; i < worker->rounds; i++) {
		struct node *a = &nodes[2 * worker_pick(worker) + random_below(&worker->random, 2)];
		struct node *b = &nodes[(a - nodes) ^ 1];

#pragma omp target data map(tofrom : a[0 : 1], a->peer[0 : 1], b[0 : 1], b->peer[0 : 1])
#pragma omp target
		{
#pragma omp atomic
			a->peer->first++;
#pragma omp atomic
			a->peer->peer->last++;
		}
	}
}

static void opposite_orders(unsigned int threads)
{
	nodes_storm(peers_increment, threads, 2, 0);
}

/* Before clang 22, each pointer on the way gets an entry, which no clause names. */
static void chains_increment(struct worker *worker)
{
	for (unsigned int i = 0; i < worker->rounds; i++) {
		unsigned int number = 2 * worker_pick(worker);
		struct node *node = &nodes[number];
		long *alias = &data[number + 1];

#pragma omp target enter data map(to : node->peer->data[0 : 1])
#pragma omp target map(present, alloc : alias[0 : 1])
#pragma omp atomic
		alias[0]++;
		if (random_one_in(&worker->random, 2)) {
#pragma omp target exit data map(from : node->peer->data[0 : 1])
		} else {
#pragma omp target exit data map(from : alias[0 : 1])
		}
	}
}

static void shared_pointer_chains(unsigned int threads)
{
	nodes_storm(chains_increment, threads, 0, 1);
}

/* Whichever comes first, the pointers' entries must go when the data does. */
static void chains_enter_and_delete(struct worker *worker)
{
	for (unsigned int i = 0; i < worker->rounds; i++) {
		unsigned int number = 2 * worker_pick(worker);
		struct node *node = &nodes[number];
		long *alias = &data[number + 1];

#pragma omp target enter data map(to : node->peer->data[0 : 1])
#pragma omp target exit data map(delete : alias[0 : 1])
	}
}

static void chains_against_delete(unsigned int threads)
{
	nodes_storm(chains_enter_and_delete, threads, 0, 0);
}

int main(int argc, char **argv)
{
	static const struct stress_case cases[] = {
		{ "struct_members", .storm = struct_members },
		{ "shared_deep_copy", .storm = shared_deep_copy },
		{ "update_against_attach", .storm = update_against_attach },
		{ "shared_mapper", .storm = shared_mapper },
		{ "opposite_orders", .storm = opposite_orders },
		{ "shared_pointer_chains", .storm = shared_pointer_chains },
		{ "chains_against_delete", .storm = chains_against_delete },
	};

	if (argc > 1)
		require_device();
	return stress_main(cases, COUNT(cases), argv[1]);
}
