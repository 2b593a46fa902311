/* SPDX-License-Identifier: Apache-2.0 */
/* Lets clang 22's kernels link with LLVM 19's device runtime, the only one that Debian ships. */
#include <stdint.h>

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((weak, visibility("hidden"))) const int32_t __oclc_ABI_version = 600;

void __kmpc_parallel_51(void *location, int32_t thread, int32_t condition, int32_t threads,
			int32_t bind, void *body, void *wrapper, void **args, int64_t count);

void __kmpc_parallel_60(void *location, int32_t thread, int32_t condition, int32_t threads,
			int32_t bind, void *body, void *wrapper, void **args, int64_t count,
			int32_t strict)
{
	(void)strict;
	__kmpc_parallel_51(location, thread, condition, threads, bind, body, wrapper, args, count);
}
/* NOLINTEND(bugprone-reserved-identifier) */
