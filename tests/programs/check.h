/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What every test program needs: an assertion that is always on, and proof of where it runs.
 *
 * Programs are linked to LLVM's library like any existing binary, so they find Offramp's own
 * functions at run time. With CHECK_RUNTIME=llvm the checks that need those are left out.
 */
#ifndef OFFRAMP_TESTS_CHECK_H
#define OFFRAMP_TESTS_CHECK_H

#include <dlfcn.h>
#include <omp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <offramp/query.h>

/* The exit status by which the driver tells a failed check from the runtime's own stop. */
enum {
	CHECK_FAILED = 97
};

#define CHECK(condition) ((condition) ? (void)0 : check_fail(__FILE__, __LINE__, #condition))
#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define OFFRAMP_FUNCTION(name) ((__typeof__(&(name)))check_symbol(#name))
/* No device holds a mapping, apart from declare-target and associated storage. */
#define CHECK_NOTHING_MAPPED() CHECK(mappings_on_all_devices() == 0)

__attribute__((noreturn)) static inline void check_fail(const char *file, int line,
							const char *text)
{
	fprintf(stderr, "%s:%d: check failed: %s\n", file, line, text);
	_Exit(CHECK_FAILED);
}

static inline void *check_symbol(const char *name)
{
	void *symbol = dlsym(RTLD_DEFAULT, name);

	if (!symbol)
		check_fail("the process lacks a symbol", 0, name);
	return symbol;
}

static inline bool runs_on_llvm(void)
{
	const char *runtime = getenv("CHECK_RUNTIME");

	return runtime && !strcmp(runtime, "llvm");
}

static inline void *object_holding(const char *symbol)
{
	Dl_info info;

	CHECK(dladdr(check_symbol(symbol), &info));
	return info.dli_fbase;
}

/* Unbuffered, since some programs go on to abort or fork. */
static inline void proof_print(const char *line)
{
	CHECK(write(STDOUT_FILENO, line, strlen(line)) > 0);
}

static inline void require_offramp(void)
{
	const char *allocator = getenv("CHECK_RUNTIME");

	if (!runs_on_llvm()) {
		CHECK(object_holding("__tgt_target_kernel") == object_holding("offramp_usage"));
		CHECK(!allocator || !strcmp(allocator, OFFRAMP_FUNCTION(offramp_allocator)()));
	}
	proof_print("proof: runs on Offramp\n");
}

static inline bool region_runs_on_device(int device)
{
	int on_host = 1;

#pragma omp target device(device) map(from : on_host)
	on_host = omp_is_initial_device();
	return !on_host;
}

static inline void require_device(void)
{
	require_offramp();
	CHECK(region_runs_on_device(omp_get_default_device()));
	proof_print("proof: runs on a device\n");
}

/* Presence on the default device. */
static inline bool is_present(const void *address)
{
	return omp_target_is_present(address, omp_get_default_device());
}

static inline struct offramp_usage usage_of(int device)
{
	struct offramp_usage usage;

	memset(&usage, 0, sizeof(usage));
	if (!runs_on_llvm())
		CHECK(OFFRAMP_FUNCTION(offramp_usage)(device, &usage) == 0);
	return usage;
}

static inline uint64_t mappings_on_all_devices(void)
{
	uint64_t total = 0;

	for (int device = 0; device < omp_get_num_devices(); device++)
		total += usage_of(device).mappings;
	return total;
}

/* The memory that a device holds once it has given back what it only keeps for reuse. */
static inline uint64_t bytes_in_use(int device)
{
	if (!runs_on_llvm())
		CHECK(OFFRAMP_FUNCTION(offramp_trim)(device) == 0);
	return usage_of(device).device_bytes;
}

#endif
