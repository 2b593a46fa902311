/* SPDX-License-Identifier: Apache-2.0 */
#include "device/device.h"

#include <pthread.h>

#include "base/alloc.h"
#include "device/memory.h"

static struct {
	atomic_int count;
	atomic_bool offers_pending;
	struct device *numbered[DEVICE_LIMIT]; /* written once, below `count` */
} listing CACHE_ALIGNED;

static pthread_mutex_t listing_lock = PTHREAD_MUTEX_INITIALIZER;
static struct device *offered[DEVICE_LIMIT]; /* by slot */

struct device *devices_create(const struct offramp_plugin *ops, int count, int first_slot)
{
	struct device *devices = mem_zalloc((size_t)count * sizeof(*devices));

	for (int i = 0; devices && i < count; i++) {
		struct device *device = &devices[i];

		device->ops = ops;
		device->number = -1;
		device->index = i;
		device->slot = first_slot + i;
		ops->device_describe(i, &device->info);
		device->direct = device->info.flags & OFFRAMP_DEVICE_DIRECT;
	}
	return devices;
}

void device_offer(struct device *device)
{
	pthread_mutex_lock(&listing_lock);
	if (!offered[device->slot]) {
		offered[device->slot] = device;
		atomic_store_explicit(&listing.offers_pending, true, memory_order_relaxed);
	}
	pthread_mutex_unlock(&listing_lock);
}

static COLD void offers_number(void)
{
	int count;

	pthread_mutex_lock(&listing_lock);
	count = atomic_load_explicit(&listing.count, memory_order_relaxed);
	for (int slot = 0; slot < DEVICE_LIMIT; slot++) {
		if (offered[slot] && offered[slot]->number < 0) {
			offered[slot]->number = count;
			listing.numbered[count++] = offered[slot];
		}
	}
	/* Both pair with the acquires in devices_count(). */
	atomic_store_explicit(&listing.count, count, memory_order_release);
	atomic_store_explicit(&listing.offers_pending, false, memory_order_release);
	pthread_mutex_unlock(&listing_lock);
}

int devices_count(void)
{
	/* Both pair with the releases in offers_number(). */
	if (atomic_load_explicit(&listing.offers_pending, memory_order_acquire))
		offers_number();
	return atomic_load_explicit(&listing.count, memory_order_acquire);
}

struct device *device_numbered(int64_t number)
{
	return number >= 0 && number < devices_count() ? listing.numbered[number] : NULL;
}

int device_open(struct device *device, bool unified_shared_memory)
{
	struct offramp_device_config config = { device->number, unified_shared_memory };
	int err = device->shards ? 0 : memory_init(device);

	if (!err && !device->handle)
		err = device_call(device, device_open, device->index, &config, &device->handle);
	return err;
}

void devices_fork_prepare(void)
{
	pthread_mutex_lock(&listing_lock);
}

void devices_fork_finish(void)
{
	pthread_mutex_unlock(&listing_lock);
}
