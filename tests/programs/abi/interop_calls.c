/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The interop entry points that LLVM 22's library has for dispatch and for foreign runtimes, which
 * clang 22 does not call yet.
 *
 * CLANG: 22
 */
#include "scenarios.h"

enum {
	TARGETSYNC = 1,
	IMPLICIT = 1
};

struct context {
	uint32_t version, flags;
	int32_t thread;
};

omp_interop_t __tgt_interop_get(void *location, int32_t type, int64_t device, int32_t preferences,
				void *preference_list, struct context *context, void *dependences);
int __tgt_interop_use60(void *location, omp_interop_t object, struct context *context,
			void *dependences);
int __tgt_interop_release(void *location, omp_interop_t object, struct context *context,
			  void *dependences);
void __tgt_target_sync(void *location, int thread, void *task, void *event);
int ompx_interop_add_completion_callback(omp_interop_t object, void (*call)(omp_interop_t, void *),
					 void *data);

static void count_completion(omp_interop_t object, void *count)
{
	CHECK(omp_get_interop_int(object, omp_ipr_device_num, NULL) == 1);
	++*(int *)count;
}

static void callbacks_run_once_when_the_object_is_waited_for(void)
{
	struct context context = { 0 };
	omp_interop_t object = __tgt_interop_get(NULL, TARGETSYNC, 1, 0, NULL, &context, NULL);
	int count = 0;

	CHECK(!ompx_interop_add_completion_callback(object, count_completion, &count) && !count);
	CHECK(!__tgt_interop_use60(NULL, object, &context, NULL) && count == 1);
	CHECK(!ompx_interop_add_completion_callback(object, count_completion, &count));
	CHECK(!__tgt_interop_release(NULL, object, &context, NULL) && count == 2);
}

static void implicit_object_is_reused_and_synchronised(void)
{
	struct context context = { .flags = IMPLICIT };
	omp_interop_t object = __tgt_interop_get(NULL, TARGETSYNC, 1, 0, NULL, &context, NULL);
	int count = 0;

	CHECK(__tgt_interop_get(NULL, TARGETSYNC, 1, 0, NULL, &context, NULL) == object);
	CHECK(__tgt_interop_get(NULL, TARGETSYNC, 0, 0, NULL, &context, NULL) != object);
	CHECK(!ompx_interop_add_completion_callback(object, count_completion, &count));
	__tgt_target_sync(NULL, 0, NULL, NULL);
	CHECK(count == 1);
}

static void properties_have_names_and_types(void)
{
	void *runtime = dlopen("libomptarget.so.22.1", RTLD_NOW | RTLD_NOLOAD);
	const char *(*name_of)(omp_interop_t, int) = dlsym(runtime, "omp_get_interop_name");
	const char *(*type_of)(omp_interop_t, int) = dlsym(runtime, "omp_get_interop_type_desc");
	omp_interop_t object = omp_interop_none;

#pragma omp interop init(target : object)
	CHECK(!strcmp(name_of(object, omp_ipr_device_num), "device_num"));
	CHECK(!strcmp(type_of(object, omp_ipr_device_num), "int"));
	CHECK(!name_of(object, omp_ipr_first - 1));
#pragma omp interop destroy(object)
}

SCENARIOS(callbacks_run_once_when_the_object_is_waited_for,
	  implicit_object_is_reused_and_synchronised, properties_have_names_and_types)
