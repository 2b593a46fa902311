/* SPDX-License-Identifier: Apache-2.0 */
/* Reading choices out of libFuzzer's input. Past its end, every byte is 0. */
#ifndef OFFRAMP_STRESS_INPUT_H
#define OFFRAMP_STRESS_INPUT_H

#include <stddef.h>
#include <stdint.h>

#include "stress.h"

struct input {
	const uint8_t *at, *end;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline uint64_t input_bytes(struct input *input, int count)
{
	uint64_t value = 0;

	for (int i = 0; i < count && input->at < input->end; i++)
		value |= (uint64_t)*input->at++ << 8 * i;
	return value;
}

static inline unsigned int input_byte(struct input *input)
{
	return (unsigned int)input_bytes(input, 1);
}

#define INPUT_PICK(input, array) ((array)[input_byte(input) % COUNT(array)])

#endif
