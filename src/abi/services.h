/* SPDX-License-Identifier: Apache-2.0 */
/* What the lower layers may ask of the upper ones. */
#ifndef OFFRAMP_ABI_SERVICES_H
#define OFFRAMP_ABI_SERVICES_H

#include "observe/event.h"

extern HIDDEN const struct offramp_core core_services;
extern HIDDEN const struct observe_source observer_services;

#endif
