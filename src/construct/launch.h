/* SPDX-License-Identifier: Apache-2.0 */
/* A target region's private data and its kernel. */
#ifndef OFFRAMP_CONSTRUCT_LAUNCH_H
#define OFFRAMP_CONSTRUCT_LAUNCH_H

#include "construct/plan.h"

/* After plan_fill(): set up private data, translate the arguments and launch. */
int plan_launch(struct plan *plan, const struct kernel *kernel, struct offramp_launch *launch);
/* Once the kernel has finished. */
void privates_free(struct plan *plan);

#endif
