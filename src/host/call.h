/* SPDX-License-Identifier: Apache-2.0 */
#ifndef OFFRAMP_HOST_CALL_H
#define OFFRAMP_HOST_CALL_H

#include "image.h"

/* Call `function` with each word as one argument. The result is a word too, if it has one. */
__attribute__((visibility("hidden"))) void *call_words(void *function, void *const *words,
						       size_t count);

static inline void kernel_call(const struct offramp_kernel *kernel,
			       const struct offramp_launch *launch)
{
	void (*function)(void **) = kernel->function;

	if (launch->convention == OFFRAMP_CALL_WORDS) {
		call_words(function, launch->args, launch->arg_count);
	} else if (launch->convention == OFFRAMP_CALL_STRUCT) {
		function(launch->args);
	} else {
		void *pointers[launch->arg_count + 1];

		for (uint32_t i = 0; i < launch->arg_count; i++)
			pointers[i] = &launch->args[i];
		function(pointers);
	}
}

#endif
