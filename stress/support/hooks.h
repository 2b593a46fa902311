/* SPDX-License-Identifier: Apache-2.0 */
/* Control over the hooks that base/inject.h calls. Set them while no other thread offloads. */
#ifndef OFFRAMP_STRESS_HOOKS_H
#define OFFRAMP_STRESS_HOOKS_H

#include "base/inject.h"

/* Delays are on to begin with. A test with one thread has no use for them. */
void delays_enable(bool enabled);

/* The calling thread will call `action` when it next comes to this delay point, delays or not. */
void trap_set(const char *point, void (*action)(void));
/* Whether it has come to the last trap that it set. */
bool trap_sprung(void);

/* Fail the `nth` fallible operation from now, counting from 1, and if `lasting` all later ones. */
void faults_plan(long nth, bool lasting);
/* Fail one fallible operation in `n`, at random. */
void faults_scatter(unsigned int n);
/* Stop failing. Returns the point that failed first, or NULL if none did. */
const char *faults_stop(void);

#endif
