/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Debian's jemalloc cannot be loaded late, so the library must not depend on it. These weak
 * references are bound once, when the library is loaded, to the private jemalloc of the companion
 * library, if the process has that.
 */
#include "base/alloc.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "base/inject.h"

extern void *offramp_mallocx(size_t size, int flags) __attribute__((weak, visibility("default")));
extern void offramp_dallocx(void *block, int flags) __attribute__((weak, visibility("default")));

/* A sanitizer sees only what passes through libc's allocator. */
static bool jemalloc_serves(void)
{
	return !SANITIZED && offramp_mallocx && offramp_dallocx;
}

void *mem_alloc_aligned(size_t size, size_t align)
{
	void *block;

	if (size > ADDRESS_LIMIT || inject_failure("mem_alloc"))
		return NULL;
	align = size_max(align, CACHE_LINE);
	size = size_align(size_max(size, 1), CACHE_LINE);
	/* The low bits of jemalloc's flags are the alignment's logarithm. */
	if (jemalloc_serves())
		return offramp_mallocx(size, (int)size_log2(align));
	return posix_memalign(&block, align, size) ? NULL : block;
}

void *mem_alloc(size_t size)
{
	return mem_alloc_aligned(size, CACHE_LINE);
}

void *mem_zalloc(size_t size)
{
	void *block = mem_alloc(size);

	return block ? memset(block, 0, size) : NULL;
}

char *mem_strdup(const char *text)
{
	size_t size = strlen(text) + 1;
	char *copy = mem_alloc(size);

	return copy ? memcpy(copy, text, size) : NULL;
}

void *mem_resize(void *block, size_t used, size_t size)
{
	void *moved = mem_alloc(size);

	if (!moved)
		return NULL;
	if (used)
		memcpy(moved, block, used);
	mem_free(block);
	return moved;
}

void mem_free(void *block)
{
	if (!jemalloc_serves())
		free(block);
	else if (block)
		offramp_dallocx(block, 0);
}

const char *mem_allocator_name(void)
{
	return jemalloc_serves() ? "jemalloc" : "libc";
}
