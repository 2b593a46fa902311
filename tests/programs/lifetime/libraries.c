/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A library brings its regions and variables when it is loaded, and takes them away again, while
 * the rest of the program goes on offloading.
 *
 * LIBRARY: yes
 * REPEAT: 4
 * RUN: all
 * RUN: library_unloaded_without_use
 * RUN: threads_load_one_library_together
 */
#include <sys/mman.h>
#include <sys/resource.h>

#include "scenarios.h"

#ifdef LIBRARY

int calls = 100;
char workspace[4 << 20];
#pragma omp declare target to(calls, workspace)

/* The device's counter after one increment, or -1 on the host. */
int bump(int device)
{
	int seen = 0;

#pragma omp target device(device) map(from : seen)
	{
		for (size_t i = 0; i < sizeof(workspace); i += 4096)
			workspace[i] = 1;
#pragma omp atomic capture
		seen = ++calls;
		if (omp_is_initial_device())
			seen = -1;
	}
	return seen;
}

/* A library's own constructors and destructors may offload too. */
static int cell = 1;

__attribute__((constructor)) static void library_open(void)
{
	if (!getenv("LIBRARY_STAYS_IDLE")) {
#pragma omp target enter data map(to : cell)
		cell = 2;
	}
}

__attribute__((destructor)) static void library_close(void)
{
#pragma omp target exit data map(from : cell)
	CHECK(cell == 1);
}

#else

static void *library_load(void)
{
	void *library = dlopen(scenario_library, RTLD_NOW);

	CHECK(library);
	return library;
}

static int library_bump(void *library, int device)
{
	return ((int (*)(int))dlsym(library, "bump"))(device);
}

static void library_loaded_after_first_region(void)
{
	void *library;

	require_device();
	library = library_load();
	CHECK(library_bump(library, 0) == 101);
	CHECK(library_bump(library, 0) == 102);
	CHECK(library_bump(library, 1) == 101);
	CHECK(!dlclose(library));
}

static void library_unloaded_without_use(void)
{
	setenv("LIBRARY_STAYS_IDLE", "1", 1);
	CHECK(!dlclose(library_load()));
	unsetenv("LIBRARY_STAYS_IDLE");
	CHECK(omp_get_num_devices() > 0);
	for (int device = 0; device < omp_get_num_devices(); device++)
		CHECK(region_runs_on_device(device));
}

static void reloaded_library_has_fresh_variables(void)
{
	for (int round = 0; round < 8; round++) {
		void *library = library_load();

		CHECK(library_bump(library, round % 2) == 101);
		CHECK(!dlclose(library));
	}
}

static void library_unload_removes_its_variables(void)
{
	void *library = library_load(), *page;
	int *address = dlsym(library, "calls");
	size_t size = sysconf(_SC_PAGESIZE);

	CHECK(library_bump(library, 0) == 101 && is_present(address));
	CHECK(!dlclose(library) && !dlopen(scenario_library, RTLD_NOW | RTLD_NOLOAD));
	page = (void *)((uintptr_t)address / size * size);
	CHECK(mmap(page, size, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == page);
	*address = 7;
#pragma omp target map(tofrom : address[0 : 1])
	*address *= 2;
	CHECK(*address == 14);
}

static long peak_kibibytes(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss;
}

static int open_files(void)
{
	int count = 0;

	for (int descriptor = 0; descriptor < 1024; descriptor++)
		count += lseek(descriptor, 0, SEEK_CUR) >= 0;
	return count;
}

static void library_cycles_do_not_leak(void)
{
	long before;
	int files;
	uint64_t permanent;

	require_device();
	CHECK(region_runs_on_device(1));
	before = peak_kibibytes();
	files = open_files();
	permanent = usage_of(0).permanent;
	for (int round = 0; round < 5; round++)
		reloaded_library_has_fresh_variables();
	CHECK(peak_kibibytes() - before < 64 * 1024);
	require_device();
	CHECK(open_files() == files);
	CHECK(usage_of(0).permanent == permanent);
}

static void concurrent_library_load_during_regions(void)
{
	int done = 0;

#pragma omp parallel num_threads(3)
	if (omp_get_thread_num() == 0) {
		for (int round = 0; round < 5; round++)
			reloaded_library_has_fresh_variables();
#pragma omp atomic write
		done = 1;
	} else {
		for (int stop = 0; !stop;) {
			CHECK(region_runs_on_device(omp_get_thread_num() - 1));
#pragma omp atomic read
			stop = done;
		}
	}
}

static void threads_load_one_library_together(void)
{
#pragma omp parallel num_threads(4)
	for (int round = 0; round < 20; round++) {
		void *library = library_load();

		CHECK(library_bump(library, round % omp_get_num_devices()) > 100);
		CHECK(!dlclose(library));
	}
}

SCENARIOS(library_loaded_after_first_region, library_unloaded_without_use,
	  reloaded_library_has_fresh_variables, library_unload_removes_its_variables,
	  library_cycles_do_not_leak, concurrent_library_load_during_regions,
	  threads_load_one_library_together)

#endif
