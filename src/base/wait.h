/* SPDX-License-Identifier: Apache-2.0 */
/* Waiting: a brief spin, then a futex. */
#ifndef OFFRAMP_BASE_WAIT_H
#define OFFRAMP_BASE_WAIT_H

#include <stdbool.h>
#include <stdint.h>

/* A few microseconds: longer than a small copy, shorter than a sleep and a wake-up. */
#define SPIN_LIMIT 200

static inline void spin_pause(void)
{
	__builtin_ia32_pause();
}

/* Sleep while the 32 bits at `word` equal `value`. May return early. Not in an RCU read section. */
void futex_wait(const void *word, uint32_t value);
/* Returns false if the time ran out. */
bool futex_wait_for(const void *word, uint32_t value, long milliseconds);
/* The word need not exist any more. */
void futex_wake_all(const void *word);

#endif
