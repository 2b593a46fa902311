/* SPDX-License-Identifier: Apache-2.0 */
/* What the whole plugin shares: the core's services, the settings, and HSA's errors as text. */
#ifndef AMDGPU_RUNTIME_H
#define AMDGPU_RUNTIME_H

#include <errno.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdatomic.h>

#include "offramp/plugin.h"

#define CACHE_LINE 64
#define CACHE_ALIGNED __attribute__((aligned(CACHE_LINE)))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GPU_PAGE (4 * KIB) /* every HSA allocation starts on one */
#define QUEUES_MAX 64

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Fixed once runtime_start() has returned. */
struct settings {
	uint32_t teams, team_threads; /* 0 where unset */
	uint32_t teams_per_cu;
	uint32_t low_trip_threads;
	bool reuse_teams;
	uint32_t stack_bytes, group_bytes;
	uint32_t debug_kind;
	uint32_t queues, queue_packets;
	uint64_t staging_bytes;
	bool pitched_copies;
	uint64_t spin_ticks;
	uint64_t ticks_per_second;
};

extern const struct offramp_core *core;
extern struct settings settings;
/* Set in the child of a fork(), which has neither HSA's threads nor the GPU's mappings. */
extern bool runtime_lost;

int runtime_start(const struct offramp_core *services);
void runtime_forked(void);
int runtime_refuse(void) __attribute__((cold));

/* 0, or an error in the child of a fork(). */
static inline int runtime_check(void)
{
	return runtime_lost ? runtime_refuse() : 0;
}

const char *status_text(hsa_status_t status);
/* 0 for success. Otherwise reports "cannot <action>: <reason>" and returns -ENOMEM or -EIO. */
int status_check(hsa_status_t status, const char *action);

/* Zeroed and aligned to a cache line. Reports its own failure. */
void *host_alloc(size_t size);
void host_free(void *ptr, size_t size);

static inline uint64_t min64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* `align` is a power of two. */
static inline uint64_t align_up(uint64_t value, uint64_t align)
{
	return (value + align - 1) & ~(align - 1);
}

static inline bool ranges_overlap(const void *a, size_t a_size, const void *b, size_t b_size)
{
	return (uintptr_t)a < (uintptr_t)b + b_size && (uintptr_t)b < (uintptr_t)a + a_size;
}

#endif
