/* SPDX-License-Identifier: Apache-2.0 */
/* Messages for the user. They go to stderr, each in one write, so threads do not interleave. */
#ifndef OFFRAMP_BASE_MESSAGE_H
#define OFFRAMP_BASE_MESSAGE_H

#include "base/compiler.h"

/* Prints "offramp: ", the text and a newline. */
void message_print(const char *format, ...) PRINTF(1, 2);

#endif
