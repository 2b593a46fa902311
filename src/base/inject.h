/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Points at which stress builds may delay a thread or fail an operation. Other builds compile them
 * away. The hooks themselves live in stress/.
 */
#ifndef OFFRAMP_BASE_INJECT_H
#define OFFRAMP_BASE_INJECT_H

#include <stdbool.h>

#ifdef OFFRAMP_STRESS
void stress_delay(const char *point);
bool stress_fail(const char *point);
#define inject_delay(point) stress_delay(point)
#define inject_failure(point) stress_fail(point)
#else
#define inject_delay(point) ((void)(point))
#define inject_failure(point) ((void)(point), false)
#endif

#endif
