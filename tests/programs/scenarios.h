/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Several scenarios in one program, since compiling costs more than running. SCENARIOS() defines
 * main(), which runs the scenario that its first argument names, or else "all". None may
 * leave a mapping behind. The first one meets devices that nothing has used yet.
 */
#ifndef OFFRAMP_TESTS_SCENARIOS_H
#define OFFRAMP_TESTS_SCENARIOS_H

#include "check.h"

#define SCENARIOS(...)                                                    \
	int main(int argc, char **argv)                                   \
	{                                                                 \
		static void (*const scenarios[])(void) = { __VA_ARGS__ }; \
		char names[] = #__VA_ARGS__;                              \
                                                                          \
		return scenarios_run(scenarios, names, argc, argv);       \
	}

/* For a program with a LIBRARY line. */
static const char *scenario_library;

static inline int scenarios_run(void (*const *scenario)(void), char *names, int argc, char **argv)
{
	const char *chosen = argc > 1 ? argv[1] : "all";
	char *rest;
	int ran = 0;

	scenario_library = argv[argc - 1];
	require_offramp();
	for (char *name = strtok_r(names, ", ", &rest); name;
	     name = strtok_r(NULL, ", ", &rest), scenario++) {
		if (strcmp(chosen, "all") && strcmp(chosen, name))
			continue;
		(*scenario)();
		if (mappings_on_all_devices())
			check_fail(name, 0, "nothing stays mapped");
		ran++;
	}
	CHECK(ran > 0);
	require_device();
	return 0;
}

#endif
