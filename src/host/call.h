/* SPDX-License-Identifier: Apache-2.0 */
#ifndef OFFRAMP_HOST_CALL_H
#define OFFRAMP_HOST_CALL_H

#include <stddef.h>

/* Call `function` with each word as one argument. */
__attribute__((visibility("hidden"))) void call_words(void *function, void *const *words,
						      size_t count);

#endif
