/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A library's device objects are built and destroyed by kernels of their own.
 *
 * LIBRARY: yes
 */
#include "check.h"

#ifdef LIBRARY

#pragma omp begin declare target
volatile int seed = 6;

struct Witness {
	int value;
	int *last_words = nullptr;

	Witness() noexcept : value(7 * seed)
	{
	}
	~Witness()
	{
		if (last_words)
			*last_words = value + 1;
	}
} witness;
#pragma omp end declare target

extern "C" int witness_ask(int *pinned)
{
	int value = 0;

#pragma omp target is_device_ptr(pinned) map(from : value)
	{
		witness.last_words = pinned;
		value = witness.value;
	}
	return value;
}

#else

int main(int argc, char **argv)
{
	require_device();
	int *pinned = (int *)omp_alloc(sizeof(int), llvm_omp_target_host_mem_alloc);

	for (int round = 0; round < 2; round++) {
		void *library = dlopen(argv[argc - 1], RTLD_NOW);

		CHECK(library);
		*pinned = 0;
		CHECK(((int (*)(int *))dlsym(library, "witness_ask"))(pinned) == 42 &&
		      *pinned == 0);
		CHECK(!dlclose(library));
		/* The runtime notices at its next call. */
		require_device();
		CHECK(*pinned == 43);
	}
	CHECK(!standin_find() || COUNT(IMAGES_UNLOADED) == 2);
	omp_free(pinned, llvm_omp_target_host_mem_alloc);
	return 0;
}

#endif
