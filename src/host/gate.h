/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A region cannot wake on one of libomp's hidden helper threads: other threads read a helper's
 * current team to give it work, and a helper falls asleep in any barrier. So an image's calls to
 * the runtime pass a gate, which on a helper lends the region to a partner thread and makes the
 * call there. Later launches of such a kernel move to the partner whole.
 */
#ifndef OFFRAMP_HOST_GATE_H
#define OFFRAMP_HOST_GATE_H

/* More than libomp and this plugin have functions that need one. */
#define GATE_COUNT 512
#define GATE_BYTES 16
/* A call is forwarded with this many words from the stack, which is more than any has. */
#define GATE_STACK_WORDS 8

#ifndef __ASSEMBLER__

#include "host.h"

#pragma GCC visibility push(hidden)

/* The gated entry to a function that takes and returns only integers and pointers. */
void *gate_for(void *function);
/* Whether this thread must not call the runtime itself. */
bool gate_is_shut(void);
/* Call through the gate. */
void *gate_call(void *function, void *const *words, size_t count);
/* Behind a shut gate, have the partner run the region's kernel from start to finish. */
void gate_hand_over(void);
/* Finish this thread's region where it was lent. */
void gate_reclaim(void);

#pragma GCC visibility pop

#endif
#endif
