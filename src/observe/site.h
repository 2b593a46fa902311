/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What the report counts for one construct, or for one variable in one construct.
 *
 * A site holds its own copies of the compiler's strings and is found by their contents, so it
 * outlives an unloaded library and serves it again after a reload. Sites are never freed.
 */
#ifndef OFFRAMP_OBSERVE_SITE_H
#define OFFRAMP_OBSERVE_SITE_H

#include "base/source.h"
#include "observe/event.h"

enum tally {
	TALLY_CALLS,
	TALLY_TIME, /* nanoseconds */
	TALLY_BYTES_IN, /* to the device */
	TALLY_BYTES_OUT,
	TALLY_REPEATS_IN, /* copies of unchanged data */
	TALLY_REPEAT_BYTES_IN,
	TALLY_REPEATS_OUT,
	TALLY_REPEAT_BYTES_OUT,
	TALLY_CREATIONS, /* of mappings */
	TALLY_CREATION_BYTES,
	TALLY_REMAPS, /* creations for storage that has been mapped several times before */
	TALLY_SKIPS, /* clauses that copied nothing */
	TALLY_SKIP_EFFORT, /* bytes read to examine them */
	TALLY_STALE_IN, /* skipped although the host's data was newer */
	TALLY_STALE_BYTES_IN,
	TALLY_STALE_OUT, /* skipped although the device's data was different */
	TALLY_STALE_BYTES_OUT,
	TALLY_COUNT,
};

/* Its identity never changes. The tallies are its recorder's. */
struct site {
	struct site *next;
	uint64_t key;
	enum scope_kind kind;
	bool located, named; /* false without -g */
	struct source at; /* unless located, the file is "object+0xoffset" */
	struct source variable;
	size_t size; /* tells unnamed variables apart; 0 for the construct itself */

	uint64_t tallies[TALLY_COUNT];
	bool copies_only_out; /* it is a map(from:), not a map(tofrom:) */
	_Atomic int64_t lost; /* skipped copies to the host that no later copy made up for */
	char strings[];
};

struct site_table {
	struct site *buckets[1024];
	size_t count;
};

/* Find or add a site. `name` may be NULL. Returns NULL if memory ran out. */
struct site *site_find(struct site_table *table, const struct scope *scope, const char *name,
		       size_t size);

#endif
