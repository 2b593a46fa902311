/* SPDX-License-Identifier: Apache-2.0 */
/* What no OpenMP routine tells: a mapping's extent and counts. */
#ifndef OFFRAMP_STRESS_INSPECT_H
#define OFFRAMP_STRESS_INSPECT_H

#include <stdint.h>

struct inspection {
	const void *begin, *end;
	uint64_t dynamic, hold;
};

/* The address must be present, and no other thread may be offloading. */
struct inspection mapping_inspect(int device, const void *host);

#endif
