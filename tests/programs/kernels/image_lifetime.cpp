/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Each device constructs and destroys its own copy of an image, once. Unloading a library leaves no
 * mapping or descriptor of it, even if it holds a unique symbol, and even in a program that closes
 * descriptors it does not own. At exit, device objects outlast the host's.
 *
 * LIBRARY: yes
 */
#include "check.h"

#include <dirent.h>
#include <fcntl.h>

#pragma omp begin declare target
/* Counts its own destruction in the host's memory, which an x86_64 device can reach. */
struct Witness {
	int device = omp_get_device_num();
	int uses = 0;
	int *destroyed = nullptr;

	Witness() noexcept
	{
	}

	~Witness()
	{
		if (destroyed)
			*destroyed += omp_get_device_num() == device;
		uses = -1;
	}
};

static int witness_use(Witness &witness, int device, uintptr_t destroyed)
{
	witness.destroyed = reinterpret_cast<int *>(destroyed);
	return witness.device == device ? ++witness.uses : -1;
}
#pragma omp end declare target

#ifdef LIBRARY

#pragma omp begin declare target
Witness library_witness;

/* On the host a unique symbol would keep the library itself loaded. */
static int unique_use()
{
	return 0;
}

#pragma omp begin declare variant match(device = { kind(nohost) })
__attribute__((noinline)) static int unique_use()
{
	int *uses;

	/* What gcc makes of a static variable in an inline function. */
	asm(".pushsection .bss\n.weak unique_uses\n.type unique_uses, @gnu_unique_object\n"
	    ".p2align 2\nunique_uses: .zero 4\n.popsection\n"
	    "mov unique_uses@GOTPCREL(%%rip), %0"
	    : "=r"(uses));
	return ++*uses;
}
#pragma omp end declare variant
#pragma omp end declare target

extern "C" int use(int device, int *destroyed)
{
	uintptr_t address = reinterpret_cast<uintptr_t>(destroyed);
	int uses = 0;

#pragma omp target device(device) map(from : uses)
	{
		static Witness local;

		uses = witness_use(library_witness, device, address) +
		       witness_use(local, device, address) + unique_use();
	}
	return uses;
}

#else

#pragma omp begin declare target
Witness program_witness;
#pragma omp end declare target

static int descriptor_count()
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	CHECK(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static int image_mapping_count()
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];
	int count = 0;

	CHECK(maps);
	while (fgets(line, sizeof(line), maps))
		count += strstr(line, "offramp-image") != nullptr;
	fclose(maps);
	return count;
}

static void library_cycle(const char *path, void (*between)())
{
	void *library = dlopen(path, RTLD_NOW);
	int destroyed = 0;

	CHECK(library);
	auto use = reinterpret_cast<int (*)(int, int *)>(dlsym(library, "use"));
	for (int device = 0; device < 2; device++) {
		CHECK(use(device, &destroyed) == 3);
		CHECK(use(device, &destroyed) == 6);
		between();
	}
	CHECK(destroyed == 0 && !dlclose(library));
	/* The runtime notices that a library has gone at the next call. */
	CHECK(region_runs_on_device(0) && destroyed == 2 * 2);
}

static void descriptors_close()
{
	closefrom(STDERR_FILENO + 1);
}

static void descriptors_replace()
{
	descriptors_close();
	for (int i = 0; i < 8; i++)
		CHECK(open("/dev/null", O_RDONLY) >= 0);
}

static int program_use()
{
	int uses = 0;

#pragma omp target map(from : uses)
	uses = witness_use(program_witness, 0, 0);
	return uses;
}

/* Constructed before the image is loaded, so on libc's exit list it would be destroyed later. */
static struct Owner {
	~Owner()
	{
		CHECK(program_use() == 2);
	}
} owner;

int main(int argc, char **argv)
{
	CHECK(argc > 1 && program_use() == 1);
	require_device();
	CHECK(region_runs_on_device(1));
	int descriptors = descriptor_count(), mappings = image_mapping_count();

	for (int round = 0; round < 20; round++)
		library_cycle(argv[1], [] {});
	CHECK(descriptor_count() == descriptors && mappings && image_mapping_count() == mappings);

	library_cycle(argv[1], descriptors_close);
	descriptors_replace();
	descriptors = descriptor_count();
	library_cycle(argv[1], descriptors_replace);
	CHECK(descriptor_count() == descriptors && image_mapping_count() == mappings);
	return 0;
}

#endif
