/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The companion library: a private copy of jemalloc, which Offramp uses if the process starts with
 * it. Only these two names are exported, so the program keeps its own malloc() and operator new.
 *
 * It is apart from the runtime because jemalloc's initial-exec TLS is too large for dlopen().
 */
#include <jemalloc/jemalloc.h>

void *offramp_mallocx(size_t size, int flags)
{
	return mallocx(size, flags);
}

void offramp_dallocx(void *block, int flags)
{
	dallocx(block, flags);
}
