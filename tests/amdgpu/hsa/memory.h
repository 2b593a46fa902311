/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Memory that the runtime knows of. Every call needs the machine's mutex.
 *
 * Each agent allocates from an address range of its own. A GPU's range is mapped only while work
 * that needs it is running, so the host faults if it touches device memory at any other time.
 * Locked host memory gets a device address in one more range, which is never mapped: the engines
 * translate it.
 */
#ifndef STANDIN_MEMORY_H
#define STANDIN_MEMORY_H

#include "machine.h"

struct block {
	char *address; /* as a GPU sees it */
	char *host; /* where the bytes are; differs only for locked memory */
	size_t size;
	struct agent *owner;
	unsigned int access; /* agent_bit() of all who may use it */
	unsigned int flags; /* of its pool */
	bool is_image;
	int users; /* submitted copies and dispatches */
	uint64_t copied_at,
		written_at; /* machine_step() of the last copy in and unreleased kernel */
};

/* Null if the owner's memory is used up. */
struct block *block_create(struct agent *owner, size_t size, void *locked_host);
void block_destroy(struct block *block);
struct block *block_find(const void *address);
/* The locked block that starts at, or else holds, this host address. */
struct block *block_find_locked(const void *host);
/* The block that holds the whole range, if the agent may use it. */
struct block *block_reach(const struct agent *agent, const void *address, size_t size);

static inline char *block_translate(const struct block *block, const void *address)
{
	return block->host + ((const char *)address - block->address);
}

/* Map and unmap the memory of the GPUs in a mask of agent_bit(). Calls nest. */
void memory_open(unsigned int owners);
void memory_close(unsigned int owners);
/* The agents that own memory which this one was ever allowed to use. */
unsigned int memory_owners_for(const struct agent *agent);
void memory_grant(struct block *block, unsigned int access);
uint64_t memory_capacity(const struct agent *owner);
uint64_t memory_available(const struct agent *owner);
/* Takes no mutex, and is safe in a signal handler. */
bool memory_is_device(const void *address);

#endif
