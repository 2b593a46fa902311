/* SPDX-License-Identifier: Apache-2.0 */
#include "libomp.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define IDENT_KMPC 2
#define DEFAULT_ALLOCATOR 1 /* omp_default_mem_alloc */
#define DEFAULT_HELPERS 8

struct ident {
	int32_t unused, flags, unused_too[2];
	const char *position;
};

struct libomp_functions libomp;
struct device_defaults device_defaults;
const struct ident *const no_position =
	&(const struct ident){ .flags = IDENT_KMPC, .position = ";unknown;unknown;0;0;;" };

static void *symbol_find(const char *name, const char **missing)
{
	void *symbol = host_core->libomp_symbol(name);

	if (!symbol)
		*missing = name;
	return symbol;
}

static int functions_find(struct libomp_functions *functions)
{
	const char *missing = NULL;

#define FIND(prefix, name, result, parameters) \
	functions->name = symbol_find(#prefix #name, &missing);
	LIBOMP_FUNCTIONS(FIND)
#undef FIND
	if (missing)
		return host_core->fail(-ENOSYS, "the image needs LLVM's libomp, with %s", missing);
	return 0;
}

/* libomp reads the same variables, and has warned of any value that it could not use. */
static int leading_count(const char *text)
{
	long count = text ? strtol(text, NULL, 10) : 0;

	return count > 0 && count <= INT_MAX ? (int)count : 0;
}

static void schedule_parse(const char *text, struct controls *controls)
{
	static const char *const kinds[] = { "static", "dynamic", "guided", "auto" };
	const char *comma = strchr(text, ',');

	for (int i = 0; i < 4; i++)
		if (strcasestr(text, kinds[i]))
			controls->schedule = i + 1;
	controls->chunk = comma ? leading_count(comma + 1) : 0;
}

static int count_setting(const char *name, int fallback)
{
	return (int)host_core->setting_number(name, (uint64_t)fallback, 0, INT_MAX);
}

static void defaults_read(struct device_defaults *defaults)
{
	const char *schedule = getenv("OMP_SCHEDULE");

	*defaults = (struct device_defaults){
		.controls = {
			.threads = leading_count(getenv("OMP_NUM_THREADS")),
			.dynamic = host_core->setting_flag("OMP_DYNAMIC", false),
			.max_active_levels = count_setting("OMP_MAX_ACTIVE_LEVELS", 1),
			.schedule = 1,
			.allocator = DEFAULT_ALLOCATOR,
		},
		.thread_limit = count_setting("OMP_THREAD_LIMIT", 0),
		.teams = count_setting("OMP_NUM_TEAMS", 0),
		.team_threads = count_setting("OMP_TEAMS_THREAD_LIMIT", 0),
		.group_memory = (uint32_t)count_setting("LIBOMPTARGET_SHARED_MEMORY_SIZE", 0),
	};
	if (schedule)
		schedule_parse(schedule, &defaults->controls);
	if (host_core->setting_flag("LIBOMP_USE_HIDDEN_HELPER_TASK", true))
		defaults->helpers =
			count_setting("LIBOMP_NUM_HIDDEN_HELPER_THREADS", DEFAULT_HELPERS);
}

int host_libomp_prepare(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static atomic_bool prepared;
	struct libomp_functions functions;
	int err;

	/* Pairs with the release below. */
	if (atomic_load_explicit(&prepared, memory_order_acquire))
		return 0;
	err = functions_find(&functions);
	if (err)
		return err;
	pthread_mutex_lock(&lock);
	if (!atomic_load_explicit(&prepared, memory_order_relaxed)) {
		libomp = functions;
		defaults_read(&device_defaults);
		/* Pairs with the acquire above. */
		atomic_store_explicit(&prepared, true, memory_order_release);
	}
	pthread_mutex_unlock(&lock);
	return 0;
}

void controls_read(struct controls *controls)
{
	controls->threads = libomp.get_max_threads();
	controls->dynamic = libomp.get_dynamic();
	controls->max_active_levels = libomp.get_max_active_levels();
	libomp.get_schedule(&controls->schedule, &controls->chunk);
	controls->allocator = libomp.get_default_allocator();
}

/* libomp's setters may allocate, or release threads, even when nothing changes. */
void controls_write(const struct controls *controls)
{
	struct controls now;

	controls_read(&now);
	if (controls->threads != now.threads)
		libomp.set_num_threads(controls->threads);
	if (controls->dynamic != now.dynamic)
		libomp.set_dynamic(controls->dynamic);
	if (controls->max_active_levels != now.max_active_levels)
		libomp.set_max_active_levels(controls->max_active_levels);
	if (controls->schedule != now.schedule || controls->chunk != now.chunk)
		libomp.set_schedule(controls->schedule, controls->chunk);
	if (controls->allocator != now.allocator)
		libomp.set_default_allocator(controls->allocator);
}
