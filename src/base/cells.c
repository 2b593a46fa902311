/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A chunk holds cells of one size, after a header. Free cells are listed by the alignment that
 * their address happens to have, and a request takes the least aligned that will do, so the rare
 * well-aligned cells are kept for those who need them. A chunk goes back when its last cell does.
 *
 * Threads are spread over shards, each under a latch. A cell returns to the shard of its chunk.
 */
#include "base/cells.h"

#include "base/alloc.h"
#include "base/inject.h"
#include "base/latch.h"
#include "base/thread.h"

#define SHARDS 32
#define CHUNK_BYTES ((size_t)256 << 10)
#define SIZES 3 /* 1, 2 and 4 cache lines */
#define ALIGNMENTS 7 /* from a cache line to a page */

struct cell {
	struct cell *next, **link;
};

struct pool {
	struct chunk *newest; /* the one with pages still to cut up; kept even when empty */
	struct cell *free[ALIGNMENTS];
};

struct shard {
	struct latch latch;
	struct pool pools[SIZES];
} CACHE_ALIGNED;

struct chunk {
	struct shard *shard;
	struct pool *pool;
	size_t cell_size;
	size_t cut; /* bytes made into cells so far, the header's included */
	size_t used; /* cells */
};

static struct shard shards[SHARDS];

/* 0 for a cache line, 1 for two, 2 for three or four, and so on. */
static unsigned int lines_order(size_t bytes)
{
	return bytes <= CACHE_LINE ? 0 : size_log2((bytes - 1) / CACHE_LINE) + 1;
}

static struct chunk *chunk_of(const void *cell)
{
	return (struct chunk *)((uintptr_t)cell & ~(CHUNK_BYTES - 1));
}

static void cell_push(struct pool *pool, struct cell *cell)
{
	struct cell **first =
		&pool->free[__builtin_ctzl(((uintptr_t)cell | PAGE_BYTES) / CACHE_LINE)];

	*cell = (struct cell){ *first, first };
	if (cell->next)
		cell->next->link = &cell->next;
	*first = cell;
}

static void cell_unlink(struct cell *cell)
{
	*cell->link = cell->next;
	if (cell->next)
		cell->next->link = cell->link;
}

static void chunk_release_if_idle(struct chunk *chunk)
{
	if (!chunk || chunk->used || chunk == chunk->pool->newest)
		return;
	for (size_t at = chunk->cell_size; at < chunk->cut; at += chunk->cell_size)
		cell_unlink((struct cell *)((char *)chunk + at));
	mem_free(chunk);
}

/* One page at a time, so that a small program touches little. */
static bool pool_grow(struct shard *shard, struct pool *pool, size_t cell_size)
{
	struct chunk *full = pool->newest, *chunk = full;

	if (!chunk || chunk->cut == CHUNK_BYTES) {
		chunk = mem_alloc_aligned(CHUNK_BYTES, CHUNK_BYTES);
		if (!chunk)
			return false;
		*chunk = (struct chunk){ shard, pool, cell_size, cell_size, 0 };
		pool->newest = chunk;
		chunk_release_if_idle(full);
	}
	do {
		cell_push(pool, (struct cell *)((char *)chunk + chunk->cut));
		chunk->cut += cell_size;
	} while (chunk->cut % PAGE_BYTES);
	return true;
}

static struct cell *pool_take(struct pool *pool, size_t align)
{
	for (unsigned int order = lines_order(align); order < ALIGNMENTS; order++) {
		struct cell *cell = pool->free[order];

		if (cell) {
			cell_unlink(cell);
			chunk_of(cell)->used++;
			return cell;
		}
	}
	return NULL;
}

/* A sanitizer must see each block come and go. */
void *cell_alloc(size_t size, size_t align)
{
	struct shard *shard = &shards[thread_number() % SHARDS];
	unsigned int order = lines_order(size);
	struct pool *pool = &shard->pools[order];
	struct cell *cell;

	if (SANITIZED)
		return mem_alloc_aligned(size, align);
	if (inject_failure("mem_alloc"))
		return NULL;
	latch_enter(&shard->latch, LATCH_WRITER);
	while (!(cell = pool_take(pool, align)) &&
	       pool_grow(shard, pool, (size_t)CACHE_LINE << order))
		continue;
	latch_leave(&shard->latch, LATCH_WRITER);
	return cell;
}

void cell_free(void *cell)
{
	struct chunk *chunk = chunk_of(cell);
	struct shard *shard;

	if (SANITIZED || !cell) {
		mem_free(cell);
		return;
	}
	shard = chunk->shard;
	latch_enter(&shard->latch, LATCH_WRITER);
	cell_push(chunk->pool, cell);
	chunk->used--;
	chunk_release_if_idle(chunk);
	latch_leave(&shard->latch, LATCH_WRITER);
}

void cells_fork_prepare(void)
{
	for (int i = 0; i < SHARDS; i++)
		latch_enter(&shards[i].latch, LATCH_WRITER);
}

void cells_fork_finish(void)
{
	for (int i = 0; i < SHARDS; i++)
		latch_leave(&shards[i].latch, LATCH_WRITER);
}
