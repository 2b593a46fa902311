/* SPDX-License-Identifier: Apache-2.0 */
#include "base/libomp.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stddef.h>

#define LANDMARK "__kmpc_fork_call"

/* Never closed: kernels and cached function pointers rely on libomp staying loaded. */
static void *_Atomic libomp;

static void *object_open(const void *address)
{
	Dl_info info;

	if (!address || !dladdr(address, &info))
		return NULL;
	return dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

void libomp_locate(const void *address)
{
	void *landmark, *user;

	if (atomic_load_explicit(&libomp, memory_order_relaxed))
		return;
	landmark = dlsym(RTLD_DEFAULT, LANDMARK);
	user = landmark ? NULL : object_open(address);
	if (user) {
		landmark = dlsym(user, LANDMARK);
		dlclose(user);
	}
	/* Pairs with the acquire in libomp_symbol(). */
	atomic_store_explicit(&libomp, object_open(landmark), memory_order_release);
}

void *libomp_symbol(const char *name)
{
	void *handle;

	libomp_locate(NULL);
	/* Pairs with the release in libomp_locate(). */
	handle = atomic_load_explicit(&libomp, memory_order_acquire);
	return handle ? dlsym(handle, name) : NULL;
}
