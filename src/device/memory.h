/* SPDX-License-Identifier: Apache-2.0 */
/* Device memory, through a bounded cache of free blocks where the plugin's allocator is slow. */
#ifndef OFFRAMP_DEVICE_MEMORY_H
#define OFFRAMP_DEVICE_MEMORY_H

#include "device/device.h"

int memory_init(struct device *device);
/* The bound on what the cache may hold, and separately on dormant entries. */
size_t memory_cache_limit(const struct device *device);

/* Alignment is a power of two up to a page. Freeing takes the same kind, size and alignment. */
int memory_alloc(struct device *device, enum offramp_memory kind, size_t size, size_t align,
		 void **address);
void memory_free(struct device *device, enum offramp_memory kind, void *address, size_t size,
		 size_t align);

/* Give every cached block back to the plugin. */
void memory_trim(struct device *device);
/* Bytes of device memory taken from the plugin and not given back. */
uint64_t memory_in_use(const struct device *device);

#endif
