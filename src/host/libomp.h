/* SPDX-License-Identifier: Apache-2.0 */
/* The functions of the program's libomp that kernels' constructs are built from. */
#ifndef OFFRAMP_HOST_LIBOMP_H
#define OFFRAMP_HOST_LIBOMP_H

#include "host.h"

struct ident;

typedef int reduce_fn(const struct ident *where, int gtid, int count, size_t size, void *data,
		      void *combine, void *lock);
typedef void end_reduce_fn(const struct ident *where, int gtid, void *lock);
/* The bounds and the stride have the width that the function's name gives. */
typedef void static_init_fn(const struct ident *where, int gtid, int schedule, int *last,
			    void *lower, void *upper, void *stride, int64_t step, int64_t chunk);

/* X(prefix, name, result, parameters) */
#define LIBOMP_FUNCTIONS(X)                                                          \
	X(__kmpc_, global_thread_num, int, (const struct ident *))                   \
	X(__kmpc_, omp_get_target_async_handle_ptr, void **, (int))                  \
	X(__kmpc_, omp_task_alloc, void *,                                           \
	  (const struct ident *, int, int, size_t, size_t, void *))                  \
	X(__kmpc_, omp_task_begin_if0, void, (const struct ident *, int, void *))    \
	X(__kmpc_, omp_task_complete_if0, void, (const struct ident *, int, void *)) \
	X(__kmpc_, serialized_parallel, void, (const struct ident *, int))           \
	X(__kmpc_, end_serialized_parallel, void, (const struct ident *, int))       \
	X(__kmpc_, push_num_threads, void, (const struct ident *, int, int))         \
	X(__kmpc_, fork_call, void, (const struct ident *, int, void *, ...))        \
	X(__kmpc_, barrier, void, (const struct ident *, int))                       \
	X(__kmpc_, ordered, void, (const struct ident *, int))                       \
	X(__kmpc_, end_ordered, void, (const struct ident *, int))                   \
	X(__kmpc_, reduce, reduce_fn, )                                              \
	X(__kmpc_, reduce_nowait, reduce_fn, )                                       \
	X(__kmpc_, end_reduce, end_reduce_fn, )                                      \
	X(__kmpc_, end_reduce_nowait, end_reduce_fn, )                               \
	X(__kmpc_, for_static_init_4, static_init_fn, )                              \
	X(__kmpc_, for_static_init_4u, static_init_fn, )                             \
	X(__kmpc_, for_static_init_8, static_init_fn, )                              \
	X(__kmpc_, for_static_init_8u, static_init_fn, )                             \
	X(__kmpc_, for_static_fini, void, (const struct ident *, int))               \
	X(kmp_, get_stacksize_s, size_t, (void))                                     \
	X(omp_, get_num_procs, int, (void))                                          \
	X(omp_, get_thread_num, int, (void))                                         \
	X(omp_, get_num_threads, int, (void))                                        \
	X(omp_, get_num_teams, int, (void))                                          \
	X(omp_, get_thread_limit, int, (void))                                       \
	X(omp_, get_level, int, (void))                                              \
	X(omp_, get_active_level, int, (void))                                       \
	X(omp_, get_ancestor_thread_num, int, (int))                                 \
	X(omp_, get_team_size, int, (int))                                           \
	X(omp_, in_final, int, (void))                                               \
	X(omp_, in_explicit_task, int, (void))                                       \
	X(omp_, get_max_threads, int, (void))                                        \
	X(omp_, set_num_threads, void, (int))                                        \
	X(omp_, get_dynamic, int, (void))                                            \
	X(omp_, set_dynamic, void, (int))                                            \
	X(omp_, get_max_active_levels, int, (void))                                  \
	X(omp_, set_max_active_levels, void, (int))                                  \
	X(omp_, get_schedule, void, (int *, int *))                                  \
	X(omp_, set_schedule, void, (int, int))                                      \
	X(omp_, get_default_device, int, (void))                                     \
	X(omp_, set_default_device, void, (int))                                     \
	X(omp_, get_default_allocator, uintptr_t, (void))                            \
	X(omp_, set_default_allocator, void, (uintptr_t))

#define LIBOMP_MEMBER(prefix, name, result, parameters) __typeof__(result parameters) *(name);

struct libomp_functions {
	LIBOMP_FUNCTIONS(LIBOMP_MEMBER)
};

/* The control variables that libomp keeps for each task. */
struct controls {
	int threads, dynamic, max_active_levels, schedule, chunk;
	uintptr_t allocator;
};

/* What every device starts from: the environment, and never what the host program has set. */
struct device_defaults {
	struct controls controls; /* `threads` is 0 for one on each processor */
	int thread_limit, teams, team_threads;
	int helpers; /* libomp's hidden helper threads have the gtids from 1 to this */
	uint32_t group_memory;
};

#pragma GCC visibility push(hidden)

/* Both are constant once host_libomp_prepare() has succeeded. */
extern struct libomp_functions libomp;
extern struct device_defaults device_defaults;
/* The source position of the constructs that this plugin adds. */
extern const struct ident *const no_position;

/* Takes the dynamic loader's lock. */
int host_libomp_prepare(void);
void controls_read(struct controls *controls);
void controls_write(const struct controls *controls);

#pragma GCC visibility pop

/* libomp numbers its tasks only under a debugger, but this address lies within the current one. */
static inline const void *task_identity(int gtid)
{
	return libomp.omp_get_target_async_handle_ptr(gtid);
}

#endif
