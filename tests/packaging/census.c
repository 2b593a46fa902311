/* SPDX-License-Identifier: Apache-2.0 */
/* Offloads, calls the libraries named as arguments, and prints what the process then holds. */
#include "check.h"

/* How many times this copy of the function has run on a device. Leaves one mapping. */
int census_step(void)
{
	static int cell[1];

#pragma omp target enter data map(to : cell)
#pragma omp target map(always, from : cell)
	cell[0] += !omp_is_initial_device();
	return cell[0];
}

#ifndef LIBRARY

static const char *object_name(const char *symbol)
{
	Dl_info info;

	CHECK(dladdr(check_symbol(symbol), &info));
	return info.dli_fname;
}

int main(int argc, char **argv)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[4200];

	require_device();
	CHECK(maps && omp_get_num_devices() == 4 && census_step() == 1);
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);

		CHECK(library && ((int (*)(void))dlsym(library, "census_step"))() == 1);
	}
	/* One table holds the mappings of every part. */
	CHECK(mappings_on_all_devices() == (uint64_t)argc);
	printf("allocator: %s\n", OFFRAMP_FUNCTION(offramp_allocator)());
	printf("malloc: %s\n", object_name("malloc"));
	if (dlsym(RTLD_DEFAULT, "_Znwm"))
		printf("operator new: %s\n", object_name("_Znwm"));
	while (fgets(line, sizeof(line), maps))
		fputs(line, stdout);
	fclose(maps);
	return 0;
}

#endif
