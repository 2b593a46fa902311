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
#include "observe/place.h"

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

/* Other threads touch only `lost`, until its recorder is closed. */
struct site {
	struct site *next;
	uint64_t key;
	const struct place *place; /* the construct's `own_place` */
	struct place own_place;
	bool named;
	struct source variable; /* points into `name`, or that of another site */
	size_t size; /* of an unnamed variable, to tell it from others; otherwise 0 */

	uint64_t tallies[TALLY_COUNT];
	bool copies_only_out; /* it is a map(from:), not a map(tofrom:) */
	_Atomic int64_t lost; /* skipped copies to the host that no later copy made up for */
	char name[];
};

struct site_table {
	struct site *buckets[1024];
	size_t count;
};

/* Find or add a site. `name` may be NULL. They return NULL if memory ran out. */
struct site *site_of_construct(struct site_table *table, const struct scope *scope);
struct site *site_of_data(struct site_table *table, const struct scope *scope, const char *name,
			  size_t size);

#endif
