/* SPDX-License-Identifier: Apache-2.0 */
/* The log that LIBOMPTARGET_INFO turns on. Its bits and the shapes of its lines are LLVM's. */
#ifndef OFFRAMP_OBSERVE_LOG_H
#define OFFRAMP_OBSERVE_LOG_H

#include "observe/event.h"

void log_event(const struct event *event, uint32_t bits, const struct observe_source *source);
void log_dump_tables(const struct observe_source *source);

#endif
