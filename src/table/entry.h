/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One mapped range of host memory.
 *
 * The first cache line holds what users write. The second holds what searches read, so a search
 * that passes an entry never shares a line with a thread that is using it.
 */
#ifndef OFFRAMP_TABLE_ENTRY_H
#define OFFRAMP_TABLE_ENTRY_H

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"
#include "base/latch.h"
#include "table/skiplist.h"
#include "table/state.h"

enum entry_kind {
	ENTRY_COPY, /* owns device storage */
	ENTRY_ALIAS, /* the device uses the host's storage */
	ENTRY_GLOBAL, /* declare target: the storage belongs to an image */
	ENTRY_ASSOCIATED, /* the storage belongs to the program */
};

/* One count on a hop entry, held for as long as this entry is mapped through it. */
struct debt {
	struct debt *next;
	uintptr_t begin, end;
	uint32_t serial;
	uint64_t uses;
};

struct entry {
	struct state state;
	struct latch latch; /* guards attachments, debts and recalls; a copy is issued under it */
	uint32_t serial; /* tells one life of a hop entry from another at the same address */
	void *_Atomic owner; /* the construct whose transition is in flight */
	struct attachments *attachments;
	struct debt *_Atomic debts;
	const char *_Atomic name, *_Atomic position; /* of the creator, for messages */
	uint16_t padding : 12; /* bytes of the storage block that come before the data */
	uint16_t alignment_log2 : 4; /* of that block */
	_Atomic uint16_t traffic; /* copies that are queued on a device */
	uint8_t kind;
	_Atomic uint8_t uses; /* by regions in this life, wrapping */
	atomic_bool linked; /* it has been one side of an attachment in this life */
	atomic_bool kept; /* a data construct has counted it in this life */

	char *device CACHE_ALIGNED; /* the first byte; a real pointer, so leak checkers follow it */
	struct anchor *_Atomic anchor; /* set if the base address lies outside the range */
	struct skip_node node;
};

static inline struct entry *entry_of(struct skip_node *node)
{
	return node ? container_of(node, struct entry, node) : NULL;
}

static inline size_t entry_size(const struct entry *entry)
{
	return entry->node.end - entry->node.begin;
}

static inline size_t entry_alignment(const struct entry *entry)
{
	return (size_t)1 << entry->alignment_log2;
}

static inline bool entry_contains(const struct entry *entry, uintptr_t begin, uintptr_t end)
{
	return entry->node.begin <= begin && end <= entry->node.end;
}

/* Device address minus host address. It never changes. */
static inline uintptr_t entry_delta(const struct entry *entry)
{
	return (uintptr_t)entry->device - entry->node.begin;
}

/* Whether the device uses the very bytes that the host does. */
static inline bool entry_aliases(const struct entry *entry)
{
	return !entry_delta(entry);
}

#endif
