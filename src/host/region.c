/* SPDX-License-Identifier: Apache-2.0 */
#include "region.h"

#define GROUP_MEMORY_ALIGN 64
#define TASK_TIED 1
#define TASK_BYTES 40 /* of kmp_task_t */

_Thread_local struct thread_regions thread_regions;

/* How many threads the host's teams around the launcher have in all. */
static int launcher_width(const struct region *region)
{
	int width = region->helpers ? region->helpers : 1;

	if (region->base_active_level)
		for (int level = 1; level < region->base_level; level++)
			width *= libomp.get_team_size(level);
	return width;
}

/*
 * Each of the launcher's teammates may be running a kernel too, so by default they share the
 * processors. libomp's thread limit is that of the `target` directive, if it has the clause.
 */
static void region_size(struct region *region, int thread_limit)
{
	int width = launcher_width(region);
	int threads = device_defaults.controls.threads;

	thread_limit = limit_min(thread_limit, device_defaults.thread_limit);
	region->thread_limit = limit_min(region->thread_limit, thread_limit);
	region->room =
		limit_min(region->thread_limit, limit_share(device_defaults.thread_limit, width));
	region->threads = limit_share(threads ? threads : libomp.get_num_procs(),
				      width * libomp.get_num_teams());
}

static size_t group_memory_size(const struct region *region)
{
	uint32_t size = region->launch ? region->launch->group_memory : 0;

	return size > device_defaults.group_memory ? size : device_defaults.group_memory;
}

static void *group_memory_alloc(const struct region *region)
{
	size_t size = group_memory_size(region);
	void *memory = size ? host_core->alloc(size, GROUP_MEMORY_ALIGN) : NULL;

	if (size && !memory)
		host_core->fatal(region->image->device->number, NULL,
				 "out of memory for a team's %zu bytes of group memory", size);
	return memory;
}

void region_reset_controls(const struct region *region)
{
	struct controls controls = device_defaults.controls;

	controls.threads = limit_min(region->threads, region->room);
	controls.max_active_levels = libomp_max_levels(region, controls.max_active_levels);
	controls_write(&controls);
}

/*
 * A team of one that is directly inside another shares its task, so a taskwait would wait for the
 * launcher's children. An undeferred task then stands in for the implicit one.
 */
static void region_open_team(struct region *region, int gtid)
{
	region->stand_in_task = NULL;
	if (libomp.get_num_threads() == 1 && libomp.get_level() > 0) {
		region->stand_in_task =
			libomp.omp_task_alloc(no_position, gtid, TASK_TIED, TASK_BYTES, 0, NULL);
		libomp.omp_task_begin_if0(no_position, gtid, region->stand_in_task);
	}
	libomp.serialized_parallel(no_position, gtid);
	region->initial_task = task_identity(gtid);
	region->base_level = libomp.get_level();
	region->base_active_level = libomp.get_active_level();
}

void region_wake(struct region *region)
{
	int gtid = libomp.global_thread_num(no_position);
	int thread_limit = libomp.get_thread_limit();

	region->dormant = false;
	region->loops_done = NULL;
	region->outer_allocator = libomp.get_default_allocator();
	region_open_team(region, gtid);
	if (!region->threads)
		region_size(region, thread_limit);
	region->group_memory = group_memory_alloc(region);
	region_reset_controls(region);
}

void region_close(struct region *region)
{
	int gtid = libomp.global_thread_num(no_position);

	/* A team of one runs its tasks as they are made, and waits here for detached ones. */
	libomp.end_serialized_parallel(no_position, gtid);
	if (region->stand_in_task)
		libomp.omp_task_complete_if0(no_position, gtid, region->stand_in_task);
	/* libomp keeps this one for the thread and not for the task. */
	libomp.set_default_allocator(region->outer_allocator);
	if (region->group_memory)
		host_core->free(region->group_memory, group_memory_size(region),
				GROUP_MEMORY_ALIGN);
}
