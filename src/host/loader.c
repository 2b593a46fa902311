/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The copy lives in a memfd, so nothing outlasts the process. No lock is held here: callers may be
 * inside the dynamic loader already, or waiting for a thread that is.
 */
#include "loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PID_DIGITS 16
#define PATH_BYTES (sizeof("/proc//fd/2147483647") + PID_DIGITS + 64 * sizeof("./"))

static int loader_fail(const char *action)
{
	int err = errno;

	return host_core->fail(-err, "cannot %s the image's in-memory file: %s", action,
			       strerror(err));
}

/* A program that has closed a standard stream must not end up printing into the image. */
static int file_create(void)
{
	int fd = memfd_create("offramp-image", MFD_CLOEXEC);

	if (fd >= 0 && fd <= STDERR_FILENO) {
		int low = fd;

		fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		close(low);
	}
	return fd < 0 ? loader_fail("create") : fd;
}

static int file_write(int fd, const char *bytes, size_t size)
{
	while (size) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes, size));

		if (written < 0)
			return loader_fail("write");
		bytes += written;
		size -= (size_t)written;
	}
	return 0;
}

static int file_fill(struct loaded_object *object, const void *elf, size_t size,
		     void *(*bind)(const char *name))
{
	int err = file_write(object->fd, elf, size);
	struct stat status;
	void *copy;

	if (err)
		return err;
	if (fstat(object->fd, &status))
		return loader_fail("examine");
	object->file_system = status.st_dev;
	object->inode = status.st_ino;
	copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, object->fd, 0);
	if (copy == MAP_FAILED)
		return loader_fail("map");
	err = patch_apply(copy, size, bind, &object->patch);
	munmap(copy, size);
	return err;
}

/*
 * dlopen() returns any loaded object that had the same path, and descriptor numbers come round
 * again. So each path spells a serial number in binary, as "/" and "./", which the kernel ignores.
 * It names the process by number because a debugger would take "self" for itself.
 */
static int path_make(char path[PATH_BYTES], int fd)
{
	static _Atomic uint64_t loads;
	uint64_t serial = atomic_fetch_add_explicit(&loads, 1, memory_order_relaxed) + 1;
	char *end = stpcpy(path, "/proc/");
	ssize_t digits = readlink("/proc/self", end, PID_DIGITS);

	if (digits < 0)
		return host_core->fail(-ENOENT, "loading an x86_64 image needs /proc: %s",
				       strerror(errno));
	end = stpcpy(end + digits, "/fd/");
	for (; serial; serial >>= 1)
		end = stpcpy(end, serial & 1 ? "./" : "/");
	snprintf(end, (size_t)(path + PATH_BYTES - end), "%d", fd);
	return 0;
}

static int file_load(struct loaded_object *object)
{
	char path[PATH_BYTES];
	struct link_map *map;
	int err = path_make(path, object->fd);

	if (err)
		return err;
	object->handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (!object->handle)
		return host_core->fail(-ENOEXEC, "the dynamic loader refused the image: %s",
				       dlerror());
	dlinfo(object->handle, RTLD_DI_LINKMAP, (void *)&map);
	object->base = (char *)map->l_addr;
	return 0;
}

int loader_open(struct loaded_object *object, const void *elf, size_t size,
		void *(*bind)(const char *name))
{
	int err;

	object->fd = file_create();
	if (object->fd < 0)
		return object->fd;
	err = file_fill(object, elf, size, bind);
	if (!err)
		err = file_load(object);
	if (err)
		close(object->fd);
	return err;
}

void loader_close(struct loaded_object *object)
{
	struct stat status;
	/* The program may have closed the descriptor, and reused its number. */
	bool ours = !fstat(object->fd, &status) && status.st_dev == object->file_system &&
		    status.st_ino == object->inode;

	dlclose(object->handle);
	if (ours)
		close(object->fd);
}

void *loader_find(const struct loaded_object *object, const char *name)
{
	void *address = dlsym(object->handle, name);

	if (!address) {
		dlerror(); /* or the program's next dlerror() would report our miss */
		return NULL;
	}
	/* dlsym() also searches the object's dependencies, which belong to the host. */
	if ((uintptr_t)address - (uintptr_t)object->base > object->patch.extent)
		return NULL;
	return address;
}
