/* SPDX-License-Identifier: Apache-2.0 */
/* Looking over a whole table, for reports, tests and messages. */
#ifndef OFFRAMP_CONSTRUCT_SURVEY_H
#define OFFRAMP_CONSTRUCT_SURVEY_H

#include <offramp/query.h>

#include "construct/environment.h"
#include "observe/event.h"

/* The present mappings, in address order. */
void mappings_visit(struct environment *environment, event_visit_fn *visit, void *context);
void usage_measure(struct environment *environment, struct offramp_usage *usage);
/* The mapping whose storage is nearest to a device address. Its size is 0 if there is none. */
struct event_mapping mapping_nearest(struct environment *environment, const void *address);

#endif
