/* SPDX-License-Identifier: Apache-2.0 */
#include "image.h"

#include "loader.h"

#include <errno.h>
#include <unistd.h>

struct offramp_image {
	struct offramp_device *device;
	struct loaded_object object;
	struct offramp_kernel *_Atomic kernels;
};

typedef void constructor_fn(int argc, char **argv, char **envp);
typedef void destructor_fn(void);

static void *image_bind(const char *name)
{
	(void)name;
	return NULL;
}

int host_image_load(struct offramp_device *device, const void *elf, size_t size,
		    struct offramp_image **result)
{
	struct offramp_image *image = host_core->alloc(sizeof(*image), __alignof__(*image));
	int err;

	if (!image)
		return host_core->fail(-ENOMEM, "out of memory for an image");
	*image = (struct offramp_image){ .device = device };
	err = loader_open(&image->object, elf, size, image_bind);
	if (err) {
		host_core->free(image, sizeof(*image), __alignof__(*image));
		return err;
	}
	*result = image;
	return 0;
}

int host_image_global(struct offramp_image *image, const char *name, void **address)
{
	*address = loader_find(&image->object, name);
	return *address ? 0 : host_core->fail(-ENOENT, "the image does not define %s", name);
}

int host_image_kernel(struct offramp_image *image, const char *name, struct offramp_kernel **result)
{
	struct offramp_kernel *kernel;
	void *function;
	int err = host_image_global(image, name, &function);

	if (err)
		return err;
	kernel = host_core->alloc(sizeof(*kernel), __alignof__(*kernel));
	if (!kernel)
		return host_core->fail(-ENOMEM, "out of memory for kernel %s", name);
	*kernel = (struct offramp_kernel){ .function = function, .image = image };
	kernel->next = atomic_exchange_explicit(&image->kernels, kernel, memory_order_relaxed);
	*result = kernel;
	return 0;
}

int host_image_start(struct offramp_image *image, const struct offramp_indirect *functions,
		     size_t count)
{
	const struct patch_hooks *hooks = &image->object.patch.init;
	constructor_fn **array = (constructor_fn **)(image->object.base + hooks->array);
	char *argv[] = { NULL };

	(void)functions;
	(void)count;
	if (hooks->function)
		((constructor_fn *)(image->object.base + hooks->function))(0, argv, environ);
	for (size_t i = 0; i < hooks->array_bytes / sizeof(*array); i++)
		array[i](0, argv, environ);
	return 0;
}

int host_image_stop(struct offramp_image *image)
{
	const struct patch_hooks *hooks = &image->object.patch.fini;
	destructor_fn **array = (destructor_fn **)(image->object.base + hooks->array);

	for (size_t i = hooks->array_bytes / sizeof(*array); i--;)
		array[i]();
	if (hooks->function)
		((destructor_fn *)(image->object.base + hooks->function))();
	return 0;
}

void host_image_unload(struct offramp_image *image)
{
	struct offramp_kernel *kernel = atomic_load_explicit(&image->kernels, memory_order_relaxed);

	while (kernel) {
		struct offramp_kernel *next = kernel->next;

		host_core->free(kernel, sizeof(*kernel), __alignof__(*kernel));
		kernel = next;
	}
	loader_close(&image->object);
	host_core->free(image, sizeof(*image), __alignof__(*image));
}
