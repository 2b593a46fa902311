/* SPDX-License-Identifier: Apache-2.0 */
/* The process-wide state behind the entry points: start-up, policy, devices and fatal errors. */
#ifndef OFFRAMP_ABI_RUNTIME_H
#define OFFRAMP_ABI_RUNTIME_H

#include "abi/layout.h"
#include "construct/environment.h"

/* The functions of libomp that Offramp calls. All are NULL in a process without libomp. */
struct libomp {
	int (*default_device)(void);
	int32_t (*thread_id)(const struct ident *);
	bool (*has_task_team)(int32_t thread);
	void **(*async_handle)(int32_t thread);
	void (*dependences_wait)(const struct ident *, int32_t thread, int32_t count,
				 struct dependence *, int32_t unaliased_count, struct dependence *);
	void *(*task_alloc)(const struct ident *, int32_t thread, int32_t flags, size_t size,
			    size_t shared_size, int32_t (*run)(int32_t, void *), int64_t device);
	int32_t (*task_start)(const struct ident *, int32_t thread, void *task, int32_t count,
			      struct dependence *, int32_t unaliased_count, struct dependence *);
};

extern HIDDEN const struct libomp *_Atomic libomp_functions;

const struct libomp *libomp_resolve(void);

static HOT_INLINE const struct libomp *libomp_get(void)
{
	/* Pairs with the release in libomp_resolve(). */
	const struct libomp *libomp = atomic_load_explicit(&libomp_functions, memory_order_acquire);

	return likely(libomp) ? libomp : libomp_resolve();
}

/* Harmless to repeat. */
void runtime_start(void);
/* Start the observers too, once a library is registered. */
void runtime_observe(void);
bool offload_disabled(void);
/* No device can run a library's images, for the calling thread's failure reason. */
void offload_refused(void);

/* Print the calling thread's failure reason, and end the process. `device` may be -1. */
_Noreturn void runtime_fail(const char *position, int device) __attribute__((cold));

struct environment *construct_environment_slow(const struct ident *ident, int64_t device);

/* The device for a construct, or NULL to run it on the host. Ends the process if it cannot. */
static HOT_INLINE struct environment *construct_environment(const struct ident *ident,
							    int64_t device)
{
	if (device == DEVICE_DEFAULT) {
		const struct libomp *libomp = libomp_get();

		device = likely(libomp->default_device) ? libomp->default_device() : 0;
	}
	return environment_ready(device) ?: construct_environment_slow(ident, device);
}

/* The device for a routine, NULL for the host. Returns -ENODEV for a number that names neither. */
int routine_environment(int64_t device, struct environment **environment);

#define CALLER __builtin_return_address(0)

#endif
