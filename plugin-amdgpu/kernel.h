/* SPDX-License-Identifier: Apache-2.0 */
/* What the plugin knows of a kernel. It does not change once its image is loaded. */
#ifndef AMDGPU_KERNEL_H
#define AMDGPU_KERNEL_H

#include "runtime.h"

/* Bits of the execution mode. Both of the first two: written as generic, but made SPMD. */
#define MODE_BARE 0
#define MODE_GENERIC 1 /* a main thread in a wavefront of its own hands work to the others */
#define MODE_SPMD 2
#define MODE_NO_LOOP 4 /* each thread runs one iteration at most */

/* How the compiler's symbol NAME_kernel_environment begins. A limit below 1 is none. */
struct kernel_config {
	uint8_t uses_state_machine, may_nest;
	uint8_t mode;
	int32_t threads_min, threads_max;
	int32_t teams_min, teams_max;
	int32_t reduction_record_bytes, reduction_records;
};

struct offramp_kernel {
	char *name;
	uint64_t object; /* the address of its descriptor on the device */
	uint32_t arg_count; /* explicit arguments, a word each */
	bool args_irregular; /* they are not a word each */
	uint32_t kernarg_bytes;
	uint32_t group_bytes, private_bytes;
	bool dynamic_stack;
	uint32_t threads_max, wave_size;
	struct kernel_config config;
};

#endif
