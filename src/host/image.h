/* SPDX-License-Identifier: Apache-2.0 */
/* One device's copy of an image: its kernels, globals, constructors and destructors. */
#ifndef OFFRAMP_HOST_IMAGE_H
#define OFFRAMP_HOST_IMAGE_H

#include "loader.h"

struct offramp_image {
	struct offramp_device *device;
	struct loaded_object object;
	struct offramp_kernel *_Atomic kernels;
	struct exit_handler *_Atomic exit_handlers; /* newest first */
};

struct offramp_kernel {
	void *function;
	struct offramp_image *image;
	bool plain; /* nothing in its image calls a runtime, so it needs no region */
	atomic_bool needs_partner; /* it has called the runtime on a hidden helper */
	struct offramp_kernel *next;
};

/* The calls of struct offramp_plugin. */
int host_image_load(struct offramp_device *device, const void *elf, size_t size,
		    struct offramp_image **result);
int host_image_global(struct offramp_image *image, const char *name, void **address);
int host_image_kernel(struct offramp_image *image, const char *name,
		      struct offramp_kernel **result);
int host_image_start(struct offramp_image *image, const struct offramp_indirect *functions,
		     size_t count);
int host_image_stop(struct offramp_image *image);
void host_image_unload(struct offramp_image *image);

#endif
