/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Why the calling thread's last operation failed. The layer that meets a fault records the reason
 * and returns -errno; only src/abi turns it into a message.
 */
#ifndef OFFRAMP_BASE_FAILURE_H
#define OFFRAMP_BASE_FAILURE_H

#include <stdarg.h>

#include "base/compiler.h"

/* Both return `err`. The arguments may include failure_reason() itself. */
int failure_set(int err, const char *format, ...) PRINTF(2, 3) __attribute__((cold));
int failure_vset(int err, const char *format, va_list args) PRINTF(2, 0);
const char *failure_reason(void);

/* Returns -ENOMEM. */
int failure_host_memory(void) __attribute__((cold));

#endif
