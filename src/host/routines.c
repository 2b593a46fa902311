/* SPDX-License-Identifier: Apache-2.0 */
/*
 * OpenMP's library routines as a kernel sees them. A question that a dormant region can answer
 * leaves it dormant.
 */
#include "bindings.h"
#include "team.h"

static int get_num_devices(void)
{
	return host_core->device_count();
}

static int get_device_num(void)
{
	const struct offramp_image *image = region_current()->image;

	return image ? image->device->number : get_num_devices();
}

static int is_initial_device(void)
{
	return !region_current()->image;
}

static int get_team_num(void)
{
	return region_current()->team;
}

static int get_num_teams(void)
{
	return region_teams(region_current());
}

static int get_thread_num(void)
{
	return region_current()->dormant ? 0 : libomp.get_thread_num();
}

static int get_num_threads(void)
{
	return region_current()->dormant ? 1 : libomp.get_num_threads();
}

static int get_level(void)
{
	return region_level(region_current());
}

static int get_active_level(void)
{
	const struct region *region = region_current();

	return region->dormant ? 0 : libomp.get_active_level() - region->base_active_level;
}

static int in_parallel(void)
{
	return get_active_level() > 0;
}

static int ancestor_ask(int level, int (*question)(int level), int alone)
{
	const struct region *region = region_current();

	if (level < 0 || level > region_level(region))
		return -1;
	return level ? question(level + region->base_level) : alone;
}

static int get_ancestor_thread_num(int level)
{
	return ancestor_ask(level, libomp.get_ancestor_thread_num, 0);
}

static int get_team_size(int level)
{
	return ancestor_ask(level, libomp.get_team_size, 1);
}

/* To libomp the initial task may be an explicit one: see region_open_team(). */
static bool in_initial_task(void)
{
	const struct region *region = region_current();

	return region->dormant ||
	       region->initial_task == task_identity(libomp.global_thread_num(no_position));
}

static int in_final(void)
{
	return !in_initial_task() && libomp.in_final();
}

static int in_explicit_task(void)
{
	return !in_initial_task() && libomp.in_explicit_task();
}

static int get_thread_limit(void)
{
	int limit = region_awake()->thread_limit;

	return limit ? limit : libomp.get_thread_limit();
}

static int get_max_active_levels(void)
{
	const struct region *region = region_awake();

	return region_max_levels(region, libomp.get_max_active_levels());
}

static void set_max_active_levels(int levels)
{
	if (levels >= 0)
		libomp.set_max_active_levels(libomp_max_levels(region_awake(), levels));
}

static int get_nested(void)
{
	return get_max_active_levels() > 1;
}

static void set_nested(int nested)
{
	set_max_active_levels(nested ? INT_MAX : 1);
}

static int get_max_teams(void)
{
	const struct offramp_image *image = region_current()->image;

	return image ? device_teams(image->device) : 0;
}

static void set_num_teams(int teams)
{
	const struct offramp_image *image = region_current()->image;

	if (image && teams > 0)
		atomic_store_explicit(&image->device->teams, teams, memory_order_relaxed);
}

static int get_teams_thread_limit(void)
{
	const struct offramp_image *image = region_current()->image;

	return image ? device_team_threads(image->device) : 0;
}

static void set_teams_thread_limit(int threads)
{
	const struct offramp_image *image = region_current()->image;

	if (image && threads > 0)
		atomic_store_explicit(&image->device->team_threads, threads, memory_order_relaxed);
}

/* libomp keeps these for the task, once the region has one. */
#define TASK_CONTROL(type, getter, setter) \
	static type getter(void)           \
	{                                  \
		region_awake();            \
		return libomp.getter();    \
	}                                  \
                                           \
	static void setter(type value)     \
	{                                  \
		region_awake();            \
		libomp.setter(value);      \
	}

TASK_CONTROL(int, get_max_threads, set_num_threads)
TASK_CONTROL(int, get_dynamic, set_dynamic)
TASK_CONTROL(int, get_default_device, set_default_device)
TASK_CONTROL(uintptr_t, get_default_allocator, set_default_allocator)

static void get_schedule(int *kind, int *chunk)
{
	region_awake();
	libomp.get_schedule(kind, chunk);
}

static void set_schedule(int kind, int chunk)
{
	region_awake();
	libomp.set_schedule(kind, chunk);
}

/* Fortran code that declares a routine `external` adds an underscore and passes addresses. */
#define BY_REFERENCE(name, result, type)                     \
	static result name##_by_reference(const type *value) \
	{                                                    \
		return name(*value);                         \
	}

BY_REFERENCE(get_ancestor_thread_num, int, int)
BY_REFERENCE(get_team_size, int, int)
BY_REFERENCE(set_max_active_levels, void, int)
BY_REFERENCE(set_nested, void, int)
BY_REFERENCE(set_num_teams, void, int)
BY_REFERENCE(set_teams_thread_limit, void, int)
BY_REFERENCE(set_num_threads, void, int)
BY_REFERENCE(set_dynamic, void, int)
BY_REFERENCE(set_default_device, void, int)
BY_REFERENCE(set_default_allocator, void, uintptr_t)

static void set_schedule_by_reference(const int *kind, const int *chunk)
{
	set_schedule(*kind, *chunk);
}

static void *group_memory(void)
{
	return region_awake()->group_memory;
}

static void *function_translate(void *host_function)
{
	const struct offramp_image *image = region_current()->image;

	return image ? host_core->function_translate(image->device->number, host_function) :
		       host_function;
}

/* Images link against these two, but only the host's calls arrive here. */
HOST_EXPORT void *llvm_omp_target_dynamic_shared_alloc(void)
{
	return NULL;
}

HOST_EXPORT void *__llvm_omp_indirect_call_lookup(void *host_function)
{
	return host_function;
}

/* clang-format off */
#define NAMED(name, function, fortran, path) \
	{ "omp_" name, function, path }, { "omp_" name "_", fortran, path }
#define ROUTINE(name, path) NAMED(#name, name, name, path)
#define ROUTINE_WITH_VALUES(name, path) NAMED(#name, name, name##_by_reference, path)
/* clang-format on */

const struct binding routine_bindings[] = {
	ROUTINE(get_num_devices, UNGATED),
	NAMED("get_initial_device", get_num_devices, get_num_devices, UNGATED),
	ROUTINE(get_device_num, UNGATED),
	ROUTINE(is_initial_device, UNGATED),
	ROUTINE(get_team_num, UNGATED),
	ROUTINE(get_num_teams, UNGATED),
	ROUTINE(get_thread_num, GATED),
	ROUTINE(get_num_threads, GATED),
	ROUTINE(get_level, GATED),
	ROUTINE(get_active_level, GATED),
	ROUTINE(in_parallel, GATED),
	ROUTINE(in_final, GATED),
	ROUTINE(in_explicit_task, GATED),
	ROUTINE(get_thread_limit, GATED),
	ROUTINE(get_max_active_levels, GATED),
	ROUTINE(get_nested, GATED),
	ROUTINE(get_max_teams, UNGATED),
	ROUTINE(get_teams_thread_limit, UNGATED),
	ROUTINE(get_max_threads, GATED),
	ROUTINE(get_dynamic, GATED),
	ROUTINE(get_default_device, GATED),
	ROUTINE(get_default_allocator, GATED),
	ROUTINE(get_schedule, GATED),
	ROUTINE_WITH_VALUES(get_ancestor_thread_num, GATED),
	ROUTINE_WITH_VALUES(get_team_size, GATED),
	ROUTINE_WITH_VALUES(set_max_active_levels, GATED),
	ROUTINE_WITH_VALUES(set_nested, GATED),
	ROUTINE_WITH_VALUES(set_num_teams, UNGATED),
	ROUTINE_WITH_VALUES(set_teams_thread_limit, UNGATED),
	ROUTINE_WITH_VALUES(set_num_threads, GATED),
	ROUTINE_WITH_VALUES(set_dynamic, GATED),
	ROUTINE_WITH_VALUES(set_default_device, GATED),
	ROUTINE_WITH_VALUES(set_default_allocator, GATED),
	ROUTINE_WITH_VALUES(set_schedule, GATED),
	{ "llvm_omp_target_dynamic_shared_alloc", group_memory, GATED },
	{ "__llvm_omp_indirect_call_lookup", function_translate, UNGATED },
	{ 0 },
};
