/* SPDX-License-Identifier: Apache-2.0 */
/* One device of the runtime and the model, kept in step and compared, on one thread. */
#ifndef OFFRAMP_STRESS_MIRROR_H
#define OFFRAMP_STRESS_MIRROR_H

#include "program.h"

struct mirror {
	struct callback callback;
	struct model model;
	struct random random;
	enum style style;
	int device;
	int first_cell; /* those before it are not compared */
	uint64_t *device_cell[CELLS]; /* NULL if absent */
	const struct construct *running;
	bool kernel_ran;
};

/* Nothing may be mapped yet. */
void mirror_start(struct mirror *mirror, enum style style, int device, uint64_t stream);
/*
 * Compare presence, extents, counts and the contents of both sides. Then write new values here and
 * there, so that the next copy cannot go unseen, whether it is missing or unwanted.
 */
void mirror_compare(struct mirror *mirror);

/* What the model says of a construct. Nothing changes. */
enum verdict mirror_judge(const struct mirror *mirror, const struct construct *construct);
/* Run a construct, and step the model if it conforms. Returns false if the runtime stopped it. */
bool mirror_run(struct mirror *mirror, struct construct *construct, bool nowait);
/* Remove every mapping that the model has, and expect nothing to remain. */
void mirror_finish(struct mirror *mirror);

#endif
