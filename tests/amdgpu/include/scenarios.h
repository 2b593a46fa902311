/* SPDX-License-Identifier: Apache-2.0 */
/* As tests/programs/scenarios.h, on this folder's check.h. */
#include "check.h"

#include "../../programs/scenarios.h"
