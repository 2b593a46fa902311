/* SPDX-License-Identifier: Apache-2.0 */
/* What the library tells about itself, for `offramp info` and for tests. */
#ifndef OFFRAMP_QUERY_H
#define OFFRAMP_QUERY_H

#include <stddef.h>
#include <stdint.h>

#include <offramp/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What one device holds. The figures are exact while no other thread offloads. */
struct offramp_usage {
	uint64_t mappings; /* present, and removable by a map clause */
	uint64_t permanent; /* declare-target and associated storage */
	uint64_t dormant; /* absent, but kept for reuse */
	uint64_t device_bytes; /* taken from the plugin and not given back, caches included */
};

/* "jemalloc" or "libc". */
const char *offramp_allocator(void);
/* Returns 0, or -1 for a bad device number. */
int offramp_usage(int device, struct offramp_usage *usage);
/* Give back dormant mappings and cached device memory. Returns 0 or -1 as above. */
int offramp_trim(int device);

/* Plugins count from 0, GPUs first. NULL past the last one. */
const char *offramp_plugin_name(int index);
/* Load the plugin and return how many devices it has; if none, `reason` says why. */
int offramp_plugin_probe(int index, char *reason, size_t capacity);
/* Returns 0, or -1 if the plugin has no such device. */
int offramp_plugin_device(int plugin, int index, struct offramp_device_info *info);
/*
 * Return how many of this machine's devices can run an ELF image; if none, `reason` says why.
 * `target` names the processor it was built for. Both buffers hold `capacity` bytes.
 */
int offramp_image_probe(const void *elf, size_t size, char *target, char *reason, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
