/* SPDX-License-Identifier: Apache-2.0 */
/* The machine's mutex, clocks, seeded choices and counters, and the report of a breach. */
#include "machine.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_mutex_t mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static _Atomic uint64_t counters[STANDIN_COUNTERS];
static _Thread_local struct {
	bool holds;
	unsigned int post_count;
	struct event *posts[16];
} holder;

void breach(int rule, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "hsa stand-in: rule %d: %s (HSA_STANDIN_SEED=%lu)\n", rule, text,
		settings.seed);
	abort();
}

void counter_add(enum standin_counter counter, int64_t amount)
{
	atomic_fetch_add_explicit(&counters[counter], amount, memory_order_relaxed);
}

uint64_t counter_read(enum standin_counter counter)
{
	return atomic_load_explicit(&counters[counter], memory_order_relaxed);
}

void machine_lock(void)
{
	pthread_mutex_lock(&mutex);
	holder.holds = true;
}

void machine_unlock(void)
{
	holder.holds = false;
	pthread_mutex_unlock(&mutex);
	while (holder.post_count)
		event_post(holder.posts[--holder.post_count]);
}

void machine_post(struct event *event)
{
	if (holder.holds && holder.post_count < ARRAY_SIZE(holder.posts))
		holder.posts[holder.post_count++] = event;
	else
		event_post(event);
}

void machine_unguard(const int *guard)
{
	(void)guard;
	machine_unlock();
}

uint64_t machine_step(void)
{
	static uint64_t step;

	return ++step;
}

static uint64_t mix(uint64_t word)
{
	word *= 0x9e3779b97f4a7c15;
	return word ^ word >> 32;
}

unsigned int machine_choose(unsigned int bound)
{
	static _Atomic uint64_t draws;

	if (!settings.seed)
		return 0;
	uint64_t draw = atomic_fetch_add_explicit(&draws, 1, memory_order_relaxed);

	return mix(mix(mix(settings.seed) + draw)) % bound;
}

void *checked_calloc(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);

	REQUIRE(0, memory, "the stand-in itself is out of memory");
	return memory;
}

/* Covers whole words only. */
uint64_t checksum(const void *bytes, size_t size)
{
	uint64_t sum = 0, word;

	for (size_t at = 0; at + sizeof(word) <= size; at += sizeof(word)) {
		memcpy(&word, (const char *)bytes + at, sizeof(word));
		sum += mix(word + at);
	}
	return sum;
}

uint64_t clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ull + now.tv_nsec;
}

uint64_t clock_ticks(void)
{
	return TICK_ORIGIN + clock_ns() / TICK_NS;
}
