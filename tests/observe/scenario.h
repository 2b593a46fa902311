/* SPDX-License-Identifier: Apache-2.0 */
/* A program of several scenarios, of which its first argument picks one. */
#ifndef OFFRAMP_TESTS_SCENARIO_H
#define OFFRAMP_TESTS_SCENARIO_H

#include "check.h"

#define SCENARIO(function) { #function, function }

struct scenario {
	const char *name;
	void (*run)(void);
};

static inline int scenario_run(const struct scenario *scenarios, int count, const char *name)
{
	require_offramp();
	for (int i = 0; i < count; i++) {
		if (!strcmp(scenarios[i].name, name)) {
			scenarios[i].run();
			return 0;
		}
	}
	check_fail(__FILE__, __LINE__, "no such scenario");
}

#endif
