/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Offramp's own memory: jemalloc where the process has it, libc otherwise. The choice is made once,
 * so a block always returns to the allocator that gave it.
 */
#ifndef OFFRAMP_BASE_ALLOC_H
#define OFFRAMP_BASE_ALLOC_H

#include <stddef.h>

/* Blocks are aligned to at least a cache line and share no line. NULL when memory runs out. */
void *mem_alloc_aligned(size_t size, size_t align);
void *mem_alloc(size_t size);
void *mem_zalloc(size_t size);
char *mem_strdup(const char *text);
/* Keeps the first `used` bytes. On failure the old block stays valid. */
void *mem_resize(void *block, size_t used, size_t size);
void mem_free(void *block);

/* "jemalloc" or "libc". */
const char *mem_allocator_name(void);

#endif
