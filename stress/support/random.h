/* SPDX-License-Identifier: Apache-2.0 */
/* Repeatable random numbers. Every choice in the suite descends from OFFRAMP_STRESS_SEED. */
#ifndef OFFRAMP_STRESS_RANDOM_H
#define OFFRAMP_STRESS_RANDOM_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct random {
	uint64_t state;
};

/* SplitMix64. */
static inline uint64_t random_next(struct random *random)
{
	uint64_t bits = random->state += 0x9e3779b97f4a7c15;

	bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
	return bits ^ (bits >> 31);
}

static inline unsigned int random_below(struct random *random, unsigned int limit)
{
	return (unsigned int)((random_next(random) >> 32) * limit >> 32);
}

static inline bool random_one_in(struct random *random, unsigned int n)
{
	return !random_below(random, n);
}

/* One of the independent sequences of this run's seed. */
static inline struct random random_stream(uint64_t number)
{
	const char *text = getenv("OFFRAMP_STRESS_SEED");
	struct random random = { text ? strtoull(text, NULL, 10) : 1 };

	random.state = random_next(&random) ^ number;
	return (struct random){ random_next(&random) };
}

#endif
