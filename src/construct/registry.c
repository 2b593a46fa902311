/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Registration comes from constructors and destructors, under the dynamic loader's lock, and
 * loading an image may need that lock too. So the registry's lock is never held while an image is
 * loaded or unloaded. A load works on a copy of the image and a reference to the library, and is
 * published afterwards only if the library is still there and nobody else came first.
 *
 * The compiler unregisters from an atexit() handler, both at dlclose() and at exit, where
 * destructors that offload are still to come. The two look alike, so an unregistered library is
 * only LEAVING, and is removed once its object is seen to be unmapped. Until then no device is
 * current, and so every construct checks before it can meet new data at the library's old
 * addresses.
 */
#include "construct/registry.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "construct/module.h"

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct library *libraries; /* oldest first */
static unsigned int requirements;

/* Keeps threads that race for a device's first use from all loading the same images. */
static pthread_mutex_t loading_lock = PTHREAD_MUTEX_INITIALIZER;

static void library_put(struct library *library)
{
	bool last;

	pthread_mutex_lock(&registry_lock);
	last = !--library->references;
	pthread_mutex_unlock(&registry_lock);
	if (last)
		library_destroy(library);
}

static bool library_wanted(const struct library *library, const struct environment *environment)
{
	return library->choice[environment->device->slot] &&
	       !library->modules[environment->device->number] && library->stage != LIBRARY_GONE;
}

/* Under the lock. The first library that is waiting to be loaded on the device, or NULL. */
static struct library *environment_review(struct environment *environment)
{
	struct library *wanted = NULL;
	bool leaving = false;

	for (struct library *library = libraries; library; library = library->next) {
		leaving |= library->stage == LIBRARY_LEAVING && !library_is_program(library);
		if (!wanted && library->stage != LIBRARY_ANNOUNCING &&
		    library_wanted(library, environment))
			wanted = library;
	}
	environment_set_current(environment, !wanted && !leaving);
	return wanted;
}

static void environments_review(void)
{
	for (int number = 0; number < DEVICE_LIMIT; number++)
		if (environment_peek(number))
			environment_review(environment_peek(number));
}

/* Under the lock. A stale kernel map is harmless: the regions that it names are gone. */
static void library_withdraw(struct library **place)
{
	struct library *library = *place;

	*place = library->next;
	library->stage = LIBRARY_GONE;
	for (int number = 0; number < DEVICE_LIMIT; number++) {
		if (library->modules[number]) {
			module_unbind(library->modules[number]);
			kernels_publish(environment_peek(number), libraries);
		}
	}
}

static bool library_departed(const struct library *library, const void *returning_key)
{
	if (library->key == returning_key)
		return true;
	return library->stage == LIBRARY_LEAVING && !library_is_program(library) &&
	       !library_if_mapped(library, NULL, NULL);
}

/* Remove the libraries that have been unmapped, or are being registered anew. */
static void libraries_purge(const void *returning_key)
{
	struct library *library, *gone = NULL, **place = &libraries;

	pthread_mutex_lock(&registry_lock);
	while ((library = *place)) {
		if (library_departed(library, returning_key)) {
			library_withdraw(place);
			library->next = gone;
			gone = library;
		} else {
			place = &library->next;
		}
	}
	if (gone)
		environments_review();
	pthread_mutex_unlock(&registry_lock);
	while ((library = gone)) {
		gone = library->next;
		for (int number = 0; number < DEVICE_LIMIT; number++)
			if (library->modules[number])
				module_unload(library->modules[number]);
		library_put(library);
	}
}

/* Returns 1 if the module is not needed after all. */
static int module_publish(struct library *library, struct module *module)
{
	struct environment *environment = module->environment;
	struct module **place = &library->modules[environment->device->number];
	int err = 1;

	pthread_mutex_lock(&registry_lock);
	if (library_wanted(library, environment)) {
		*place = module;
		err = module_bind(module) ?: kernels_publish(environment, libraries);
		if (err) {
			module_unbind(module);
			*place = NULL;
		}
	}
	pthread_mutex_unlock(&registry_lock);
	return err;
}

/* A direct device can start sharing memory at any time. Any other had to be opened that way. */
static int environment_require(struct environment *environment, const struct library *library)
{
	if (!(library->requires & REQUIRES_SHARED_MEMORY) || environment_shares_memory(environment))
		return 0;
	if (!environment->device->direct)
		return failure_set(
			-ENOTSUP,
			"a library requires unified_shared_memory, but the device is already in use without it; put the requirement in the program too");
	atomic_store_explicit(&environment->shared_memory, true, memory_order_relaxed);
	return 0;
}

static int library_load(struct library *library, struct environment *environment,
			const struct image *image)
{
	struct module *module;
	int err = environment_require(environment, library) ?:
			  module_load(environment, library, image, &module);

	if (err)
		return err;
	err = module_publish(library, module);
	if (err)
		module_unload(module);
	return err < 0 ? err : 0;
}

struct image_copy {
	const struct image *original;
	void *bytes;
};

static void image_copy_make(void *context)
{
	struct image_copy *copy = context;

	memcpy(copy->bytes, copy->original->bytes, copy->original->size);
}

/* Under the lock. Leaves `bytes` NULL if the original cannot go away. 1 if it is gone already. */
static int image_secure(const struct library *library, struct image_copy *copy)
{
	if (library_is_program(library))
		return 0;
	copy->bytes = mem_alloc(copy->original->size);
	if (!copy->bytes)
		return failure_host_memory();
	if (library->stage == LIBRARY_LEAVING)
		return !library_if_mapped(library, image_copy_make, copy);
	image_copy_make(copy);
	return 0;
}

/* Returns 1 if there may be more to load. */
static int environment_load_one(struct environment *environment)
{
	struct image_copy copy = { NULL, NULL };
	struct library *library;
	int err = 0;

	pthread_mutex_lock(&registry_lock);
	library = environment_review(environment);
	if (library) {
		library->references++;
		copy.original = library->choice[environment->device->slot];
		err = image_secure(library, &copy);
	}
	pthread_mutex_unlock(&registry_lock);
	if (!library)
		return 0;
	if (!err)
		err = library_load(
			library, environment,
			&(struct image){ copy.bytes ?: copy.original->bytes, copy.original->size });
	mem_free(copy.bytes);
	library_put(library);
	return err ?: 1;
}

/*
 * Any thread may be in some library's constructor, with the loader's lock that the holder of this
 * one is waiting for. After a second it goes ahead and loads for itself.
 */
static bool loading_lock_take(void)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec++;
	return !pthread_mutex_timedlock(&loading_lock, &deadline);
}

static bool environment_lacks_images(struct environment *environment)
{
	bool lacks;

	libraries_purge(NULL);
	pthread_mutex_lock(&registry_lock);
	lacks = environment_review(environment);
	pthread_mutex_unlock(&registry_lock);
	return lacks;
}

int registry_prepare(struct device *device, struct environment **environment)
{
	bool shared_memory;
	int err;

	pthread_mutex_lock(&registry_lock);
	shared_memory = requirements & REQUIRES_SHARED_MEMORY;
	pthread_mutex_unlock(&registry_lock);
	err = environment_open(device, shared_memory, environment);
	while (err >= 0 && environment_lacks_images(*environment)) {
		bool locked = loading_lock_take();

		err = environment_load_one(*environment);
		if (locked)
			pthread_mutex_unlock(&loading_lock);
	}
	return err < 0 ? err : 0;
}

/* Under the lock. The parts of a program that state requirements must agree (OpenMP 5.2, 8.2). */
static int requirements_merge(const struct library *library)
{
	if (requirements && library->requires &&
	    ((requirements ^ library->requires) & REQUIRES_SHARED_MEMORY))
		return failure_set(
			-EINVAL,
			"the parts of the program disagree on 'requires unified_shared_memory'; state it in all of them or in none");
	requirements |= library->requires;
	return 0;
}

static int library_announce(struct library *library)
{
	struct library **place = &libraries;
	int err;

	pthread_mutex_lock(&registry_lock);
	err = requirements_merge(library);
	while (*place)
		place = &(*place)->next;
	if (!err)
		*place = library;
	pthread_mutex_unlock(&registry_lock);
	return err;
}

/*
 * Devices that are in use get the image now, from this thread, so that the others never notice. A
 * load that fails is tried again, and reported, by the device's next construct.
 */
int registry_add(struct library *library)
{
	int err = library_locate(library);

	libraries_purge(library->key);
	if (err || (err = library_announce(library))) {
		library_destroy(library);
		return err;
	}
	for (int number = 0; number < DEVICE_LIMIT; number++) {
		struct environment *environment = environment_ready(number);

		if (environment && library->choice[environment->device->slot])
			library_load(library, environment,
				     library->choice[environment->device->slot]);
	}
	pthread_mutex_lock(&registry_lock);
	library->stage = LIBRARY_REGISTERED;
	environments_review();
	pthread_mutex_unlock(&registry_lock);
	return 0;
}

bool registry_remove(const void *key)
{
	bool last = true;

	pthread_mutex_lock(&registry_lock);
	for (struct library *library = libraries; library; library = library->next) {
		if (library->key == key)
			library->stage = LIBRARY_LEAVING;
		last &= library->stage == LIBRARY_LEAVING;
	}
	environments_review();
	pthread_mutex_unlock(&registry_lock);
	libraries_purge(NULL);
	return last;
}

/* The newest module that is still running. */
static struct module *module_find_running(void)
{
	struct module *found = NULL;

	pthread_mutex_lock(&registry_lock);
	for (struct library *library = libraries; library; library = library->next) {
		for (int number = 0; number < DEVICE_LIMIT; number++) {
			if (library->modules[number] && !library->modules[number]->stopped)
				found = library->modules[number];
		}
	}
	pthread_mutex_unlock(&registry_lock);
	return found;
}

/* The loader unmaps nothing once it is running destructors at exit, so no module goes meanwhile. */
void registry_stop(void)
{
	struct module *module;

	libraries_purge(NULL);
	while ((module = module_find_running()))
		module_stop(module);
}

void registry_fork_prepare(void)
{
	pthread_mutex_lock(&registry_lock);
}

void registry_fork_parent(void)
{
	pthread_mutex_unlock(&registry_lock);
}

void registry_fork_child(void)
{
	pthread_mutex_init(&loading_lock, NULL);
	pthread_mutex_unlock(&registry_lock);
}
