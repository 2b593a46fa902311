/* SPDX-License-Identifier: Apache-2.0 */
/* Address ranges and the blocks in them. */
#include "memory.h"

#include <stdlib.h>
#include <sys/mman.h>

#define RANGE_SIZE (32ull << 30)
/* A kernel's pointer argument may lie this far before its block and still be in no other range. */
#define RANGE_MARGIN (1ull << 30)
#define HOST_MEMORY (16ull << 30)
#define POISON_LIMIT (1u << 20)
/* Unmapping costs more than most work does, so a long run only samples. */
#define UNMAP_ALWAYS 200
#define UNMAP_PERIOD 101
#define LOCKED (1 + MAX_GPUS)

struct range {
	char *_Atomic base;
	size_t next, high_water; /* offsets */
	size_t used;
	struct block **blocks; /* sorted by address */
	size_t count;
	unsigned int users; /* callers of memory_open() */
	unsigned int idle_times;
	bool mapped;
	unsigned int guests; /* agent_bit() of all who were ever allowed in */
};

/* One for each agent, then one for locked memory. */
static struct range ranges[LOCKED + 1];

static char *range_base(struct range *range)
{
	return atomic_load_explicit(&range->base, memory_order_relaxed);
}

static bool range_holds(struct range *range, const void *address)
{
	return range_base(range) && (uintptr_t)address - (uintptr_t)range_base(range) < RANGE_SIZE;
}

static void range_protect(struct range *range)
{
	bool open = range->mapped || range == &ranges[0] || !settings.protect;

	if (range != &ranges[LOCKED] && range->high_water)
		REQUIRE(0,
			!mprotect(range_base(range), range->high_water,
				  open ? PROT_READ | PROT_WRITE | PROT_EXEC : PROT_NONE),
			"cannot map device memory: %m");
}

static void range_reserve(struct range *range)
{
	char *base = mmap(NULL, RANGE_MARGIN + RANGE_SIZE, PROT_NONE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	REQUIRE(0, base != MAP_FAILED, "cannot reserve address space: %m");
	atomic_store_explicit(&range->base, base + RANGE_MARGIN, memory_order_relaxed);
}

/* How many blocks start at or before the address. */
static size_t range_rank(const struct range *range, const char *address)
{
	size_t low = 0, high = range->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (range->blocks[middle]->address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static size_t whole_pages(size_t size)
{
	return (size + PAGE - 1) / PAGE * PAGE;
}

/* Next fit, so that a freed address stays invalid for long. A page separates neighbours. */
static char *range_place(struct range *range, size_t size)
{
	char *base = range_base(range);
	size_t span = whole_pages(size) + PAGE;

	for (int laps = 0; laps < 2;) {
		size_t rank = range_rank(range, base + range->next + span - 1);
		struct block *last = rank ? range->blocks[rank - 1] : NULL;
		size_t end = last ? whole_pages(last->address + last->size - base) + PAGE : 0;

		if (range->next + span > RANGE_SIZE) {
			range->next = 0;
			laps++;
		} else if (end > range->next) {
			range->next = end;
		} else {
			range->next += span;
			return base + range->next - span;
		}
	}
	return NULL;
}

static void range_insert(struct range *range, struct block *block)
{
	size_t rank = range_rank(range, block->address);
	struct block **blocks = checked_calloc(range->count + 1, sizeof(struct block *));

	for (size_t i = 0; i < range->count; i++)
		blocks[i + (i >= rank)] = range->blocks[i];
	blocks[rank] = block;
	free((void *)range->blocks);
	range->blocks = blocks;
	range->count++;
	range->used += whole_pages(block->size);
	if (range->next > range->high_water) {
		range->high_water = range->next;
		range_protect(range);
	}
}

uint64_t memory_capacity(const struct agent *owner)
{
	return owner->processor ? settings.memory_bytes : HOST_MEMORY;
}

uint64_t memory_available(const struct agent *owner)
{
	return memory_capacity(owner) - ranges[owner->id].used;
}

struct block *block_create(struct agent *owner, size_t size, void *locked_host)
{
	struct range *range = &ranges[locked_host ? LOCKED : owner->id];
	size_t skew = (uintptr_t)locked_host % PAGE;

	if (!range_base(range))
		range_reserve(range);
	char *address = size <= memory_available(owner) ? range_place(range, skew + size) : NULL;

	if (!address)
		return NULL;
	struct block *block = checked_calloc(1, sizeof(*block));

	*block = (struct block){ .address = address + skew,
				 .host = locked_host ? locked_host : address,
				 .size = size,
				 .owner = owner,
				 .access = agent_bit(owner) };
	range_insert(range, block);
	if (owner->processor)
		counter_add(STANDIN_DEVICE_BYTES, (int64_t)size);
	if (!locked_host) {
		memory_open(agent_bit(owner));
		memset(address, POISON, size < POISON_LIMIT ? size : POISON_LIMIT);
		memory_close(agent_bit(owner));
	}
	return block;
}

void block_destroy(struct block *block)
{
	bool locked = block->host != block->address;
	struct range *range = &ranges[locked ? LOCKED : block->owner->id];

	REQUIRE(3, !block->users, "%p is released while a copy or dispatch uses it",
		(void *)block->host);
	for (size_t i = range_rank(range, block->address); i < range->count; i++)
		range->blocks[i - 1] = range->blocks[i];
	range->count--;
	range->used -= whole_pages(block->size);
	if (block->owner->processor)
		counter_add(STANDIN_DEVICE_BYTES, -(int64_t)block->size);
	if (!locked)
		madvise(block->address, whole_pages(block->size), MADV_DONTNEED);
	free(block);
}

struct block *block_find(const void *address)
{
	for (struct range *range = ranges; range <= &ranges[LOCKED]; range++) {
		size_t rank = range_holds(range, address) ? range_rank(range, address) : 0;
		struct block *block = rank ? range->blocks[rank - 1] : NULL;

		if (block && (const char *)address < block->address + block->size)
			return block;
	}
	return NULL;
}

struct block *block_find_locked(const void *host)
{
	struct block *found = NULL;

	for (size_t i = 0; i < ranges[LOCKED].count; i++) {
		struct block *block = ranges[LOCKED].blocks[i];

		if (block->host == host && !block->users)
			return block;
		if ((uintptr_t)host - (uintptr_t)block->host < block->size &&
		    (!found || block->host == host))
			found = block;
	}
	return found;
}

struct block *block_reach(const struct agent *agent, const void *address, size_t size)
{
	struct block *block = block_find(address);

	if (!block || !(block->access & agent_bit(agent)))
		return NULL;
	return size <= block->size - ((const char *)address - block->address) ? block : NULL;
}

static void range_set_mapped(struct range *range, bool mapped)
{
	if (range->mapped != mapped) {
		range->mapped = mapped;
		range_protect(range);
	}
}

void memory_open(unsigned int owners)
{
	for (int id = 1; id <= MAX_GPUS && settings.protect; id++)
		if ((owners & 1u << id) && !ranges[id].users++)
			range_set_mapped(&ranges[id], true);
}

void memory_close(unsigned int owners)
{
	for (int id = 1; id <= MAX_GPUS && settings.protect; id++) {
		struct range *range = &ranges[id];

		if (!(owners & 1u << id) || --range->users)
			continue;
		range->idle_times++;
		if (range->idle_times <= UNMAP_ALWAYS || range->idle_times % UNMAP_PERIOD == 0)
			range_set_mapped(range, false);
	}
}

void memory_grant(struct block *block, unsigned int access)
{
	block->access = access | agent_bit(block->owner);
	ranges[block->owner->id].guests |= access;
}

unsigned int memory_owners_for(const struct agent *agent)
{
	unsigned int owners = agent_bit(agent);

	for (int id = 0; id <= MAX_GPUS; id++)
		if (ranges[id].guests & agent_bit(agent))
			owners |= 1u << id;
	return owners;
}

bool memory_is_device(const void *address)
{
	for (int id = 1; id <= LOCKED; id++)
		if (range_holds(&ranges[id], address))
			return true;
	return false;
}
