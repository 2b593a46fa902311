/* SPDX-License-Identifier: Apache-2.0 */
/* A unit test is a list of functions, reported as TAP. The first failed check ends it. */
#ifndef OFFRAMP_UNIT_UNIT_H
#define OFFRAMP_UNIT_UNIT_H

#include <stdio.h>
#include <stdlib.h>

#include "base/compiler.h"

#define CHECK(condition)                                                                 \
	do {                                                                             \
		if (!(condition)) {                                                      \
			printf("Bail out! %s:%d: %s\n", __FILE__, __LINE__, #condition); \
			exit(1);                                                         \
		}                                                                        \
	} while (0)

struct unit {
	const char *name;
	void (*run)(void);
};

#define UNIT(function) { #function, function }

#define UNITS(...)                                                     \
	int main(void)                                                 \
	{                                                              \
		static const struct unit units[] = { __VA_ARGS__ };    \
                                                                       \
		printf("1..%zu\n", ARRAY_SIZE(units));                 \
		for (size_t i = 0; i < ARRAY_SIZE(units); i++) {       \
			units[i].run();                                \
			printf("ok %zu - %s\n", i + 1, units[i].name); \
		}                                                      \
		return 0;                                              \
	}

#endif
