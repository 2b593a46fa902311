/* SPDX-License-Identifier: Apache-2.0 */
/* The entry points that allocate device memory, associate it and ask about it. */
#include <stdlib.h>

#include "abi/runtime.h"
#include "base/message.h"
#include "construct/routines.h"

static void *device_alloc(size_t size, int device, enum offramp_memory kind, const void *caller)
{
	struct environment *environment;
	void *address;

	if (!size || size > ADDRESS_LIMIT || routine_environment(device, &environment))
		return NULL;
	if (!environment)
		return malloc(size);
	return block_alloc(environment, kind, size, &address, caller) ? NULL : address;
}

/* These routines have no result, so a mistake gets a message. */
static void device_free(void *address, int device, const void *caller)
{
	struct environment *environment;
	int err;

	if (!address)
		return;
	err = routine_environment(device, &environment);
	if (!err && !environment)
		free(address);
	else if (err || block_free(environment, address, caller))
		message_print("warning: cannot free memory on device %d: %s", device,
			      failure_reason());
}

#define ALLOCATOR_ENTRY_POINTS(alloc, release, kind)             \
	EXPORT void *alloc(size_t size, int device)              \
	{                                                        \
		return device_alloc(size, device, kind, CALLER); \
	}                                                        \
	EXPORT void release(void *address, int device)           \
	{                                                        \
		device_free(address, device, CALLER);            \
	}

ALLOCATOR_ENTRY_POINTS(omp_target_alloc, omp_target_free, OFFRAMP_MEMORY_DEVICE)
ALLOCATOR_ENTRY_POINTS(llvm_omp_target_alloc_device, llvm_omp_target_free_device,
		       OFFRAMP_MEMORY_DEVICE)
ALLOCATOR_ENTRY_POINTS(llvm_omp_target_alloc_host, llvm_omp_target_free_host, OFFRAMP_MEMORY_PINNED)
ALLOCATOR_ENTRY_POINTS(llvm_omp_target_alloc_shared, llvm_omp_target_free_shared,
		       OFFRAMP_MEMORY_SHARED)

/* Returns the address by which the device reaches the memory. */
EXPORT void *llvm_omp_target_lock_mem(void *host, size_t size, int number)
{
	struct environment *environment;
	struct device *device;
	void *address = NULL;

	if (!host || !size || routine_environment(number, &environment))
		return NULL;
	device = environment ? environment->device : NULL;
	if (!device || !device->ops->memory_lock)
		return host;
	return device_call(device, memory_lock, device->handle, host, size, &address) ? NULL :
											address;
}

EXPORT void llvm_omp_target_unlock_mem(void *host, int number)
{
	struct environment *environment;
	int err = routine_environment(number, &environment);

	if (!err && host && environment && environment->device->ops->memory_unlock)
		err = device_call(environment->device, memory_unlock, environment->device->handle,
				  host);
	if (err)
		message_print("warning: cannot unlock memory on device %d: %s", number,
			      failure_reason());
}

static void *mapped_address(const void *host, int device)
{
	struct environment *environment;
	void *address;

	if (!host || routine_environment(device, &environment))
		return NULL;
	if (!environment)
		return (void *)host;
	return address_translate(environment, host, &address) ? address : NULL;
}

EXPORT void *omp_get_mapped_ptr(const void *host, int device)
{
	return mapped_address(host, device);
}

EXPORT int omp_target_is_present(const void *host, int device)
{
	return mapped_address(host, device) != NULL;
}

EXPORT int omp_target_is_accessible(const void *host, size_t size, int device)
{
	struct environment *environment;

	if (!host || routine_environment(device, &environment))
		return false;
	return !environment || environment_shares_memory(environment) ||
	       environment->device->ops->memory_accessible(environment->device->handle, host, size);
}

EXPORT int omp_target_associate_ptr(const void *host, const void *address, size_t size,
				    size_t offset, int device)
{
	struct environment *environment;

	if (!host || !address || routine_environment(device, &environment) || !environment)
		return -1;
	return storage_associate(environment, host, (const char *)address + offset, size, CALLER) ?
		       -1 :
		       0;
}

EXPORT int omp_target_disassociate_ptr(const void *host, int device)
{
	struct environment *environment;

	if (!host || (uintptr_t)host >= ADDRESS_LIMIT ||
	    routine_environment(device, &environment) || !environment)
		return -1;
	return storage_disassociate(environment, host, CALLER) ? -1 : 0;
}
