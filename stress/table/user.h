/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The least that a user of the table must do, so that the table can be stormed alone. "Host" memory
 * is an array of counters, and an entry's storage is a private copy of some of them.
 */
#ifndef OFFRAMP_STRESS_TABLE_USER_H
#define OFFRAMP_STRESS_TABLE_USER_H

#include "table/table.h"

#define CELLS 32768

extern struct table table;
extern long host[CELLS];

void user_start(size_t dormant_limit);
/* Nothing may remain: no entry, no storage, no dormant charge. Returns the sum of the counters. */
long user_finish(void);

/* Count and pin the entry that holds these cells. NULL if one in use holds only some of them. */
struct entry *cells_map(unsigned int first, unsigned int count, uint64_t counts);
/* Give both back. The last user copies the cells back. */
void cells_unmap(struct entry *entry, uint64_t counts);
/* Add 1 to the entry's copy of a cell. */
void cell_increment(struct entry *entry, unsigned int cell);

#endif
