/* SPDX-License-Identifier: Apache-2.0 */
/* Hands each event to the observers that are on. */
#include <errno.h>

#include "base/settings.h"
#include "observe/event.h"
#include "observe/log.h"

atomic_bool observe_enabled;

static const struct observe_source *observe_source;
static _Atomic uint32_t info_bits;

void observe_emit(const struct event *event)
{
	uint32_t bits = atomic_load_explicit(&info_bits, memory_order_relaxed);
	int saved_errno = errno;

	if (bits)
		log_event(event, bits, observe_source);
	errno = saved_errno;
}

void observe_start(const struct observe_source *source)
{
	observe_source = source;
	observe_set_info((uint32_t)setting_number("LIBOMPTARGET_INFO", 0, 0, UINT32_MAX));
}

void observe_finish(void)
{
}

void observe_forked(void)
{
}

bool observe_tracing(void)
{
	return false;
}

void observe_set_info(uint32_t bits)
{
	atomic_store_explicit(&info_bits, bits, memory_order_relaxed);
	if (bits)
		atomic_store_explicit(&observe_enabled, true, memory_order_relaxed);
}

void observe_dump_tables(void)
{
	if (observe_source)
		log_dump_tables(observe_source);
}
