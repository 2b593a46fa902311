/* SPDX-License-Identifier: Apache-2.0 */
/*
 * From HSA's timestamps to CLOCK_MONOTONIC, for the trace. One offset serves all of a device's
 * spans, so those that follow each other on an engine never seem to overlap.
 */
#ifndef AMDGPU_CLOCK_H
#define AMDGPU_CLOCK_H

#include <stdint.h>

/* One moment on both clocks. */
struct clock_origin {
	uint64_t ticks, ns;
};

struct clock_origin clock_compare(void);
uint64_t clock_translate(struct clock_origin origin, uint64_t ticks);

#endif
