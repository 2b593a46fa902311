/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Each thread keeps a few plans, with their arrays and streams, so a steady-state construct
 * allocates nothing. A deferred plan may end on another thread; the surplus, and the plans of
 * threads that exit, go to a shared stack.
 */
#include "construct/plan.h"

#include <string.h>

#include "base/alloc.h"
#include "base/thread.h"
#include "construct/traffic.h"

#define PLANS_KEPT 64
#define ITEMS_KEPT 16384
#define SCRATCH_KEPT ((size_t)1 << 20)

struct shelf {
	struct plan *first;
	unsigned int count;
	struct thread_hook exit_hook;
};

static _Thread_local struct shelf own_shelf;
static struct {
	struct latch latch;
	struct plan *first;
	struct plan *_Atomic newest;
} surplus CACHE_ALIGNED;

/* The compiler would otherwise work the address out again for each use, with a call each time. */
static HOT_INLINE struct shelf *shelf_own(void)
{
	struct shelf *shelf = &own_shelf;

	__asm__("" : "+r"(shelf));
	return shelf;
}

static void surplus_push(struct plan *plan)
{
	latch_enter(&surplus.latch, LATCH_WRITER);
	plan->next = surplus.first;
	surplus.first = plan;
	latch_leave(&surplus.latch, LATCH_WRITER);
}

static struct plan *plan_create(void)
{
	struct plan *plan = mem_zalloc(sizeof(*plan));

	if (!plan)
		return NULL;
	loans_register(&plan->loans);
	plan->older = plan_newest();
	/* Pairs with the acquire in plan_newest(). */
	atomic_store_explicit(&surplus.newest, plan, memory_order_release);
	return plan;
}

struct plan *plan_newest(void)
{
	/* Pairs with the release in plan_create(). */
	return atomic_load_explicit(&surplus.newest, memory_order_acquire);
}

static COLD struct plan *surplus_take(void)
{
	struct plan *plan;

	latch_enter(&surplus.latch, LATCH_WRITER);
	plan = surplus.first;
	if (plan)
		surplus.first = plan->next;
	else
		plan = plan_create();
	latch_leave(&surplus.latch, LATCH_WRITER);
	if (!plan)
		failure_host_memory();
	return plan;
}

/* Another thread may have been halfway through changing the stack. */
void plans_forked(void)
{
	if (latch_reset(&surplus.latch))
		surplus.first = NULL;
}

static void shelf_empty(void)
{
	while (own_shelf.first) {
		struct plan *plan = own_shelf.first;

		own_shelf.first = plan->next;
		surplus_push(plan);
	}
	own_shelf.count = 0;
}

static NOINLINE int plan_take_stream(struct plan *plan)
{
	struct device *device = plan->environment->device;
	int err;

	if (!plan->streams)
		plan->streams = mem_zalloc(DEVICE_LIMIT * sizeof(void *));
	if (!plan->streams)
		return failure_host_memory();
	plan->stream = plan->streams[device->number];
	if (plan->stream)
		return 0;
	err = device_call(device, stream_create, device->handle, &plan->stream);
	if (environment_relieve(plan->environment, err))
		err = device_call(device, stream_create, device->handle, &plan->stream);
	if (!err)
		plan->streams[device->number] = plan->stream;
	return err;
}

struct plan *plan_get(struct environment *environment, enum scope_kind kind)
{
	struct shelf *shelf = shelf_own();
	struct plan *plan = shelf->first;

	if (likely(plan)) {
		shelf->first = plan->next;
		shelf->count--;
	} else if (!(plan = surplus_take())) {
		return NULL;
	}
	plan->shelf = shelf;
	plan->environment = environment;
	plan->shared_memory = environment_shares_memory(environment);
	plan->items.count = plan->links.count = plan->claims.count = plan->arguments.count = 0;
	memset(&plan->stream, 0,
	       offsetof(struct plan, shared_memory) - offsetof(struct plan, stream));
	plan->claim_room = plan->claims.at ? CLAIMS_SCANNED : 0;
	plan->scope.kind = kind;
	plan->scope.device = environment->device->number;
	if (!environment->device->direct && plan_take_stream(plan)) {
		plan_put(plan);
		return NULL;
	}
	return plan;
}

#define vector_free(vector) (mem_free((vector).at), memset(&(vector), 0, sizeof(vector)))

/* One huge construct should not tie up its memory for good. */
static COLD void plan_shrink(struct plan *plan)
{
	vector_free(plan->items);
	vector_free(plan->links);
	vector_free(plan->claims);
	vector_free(plan->index);
	mem_free(plan->scratch);
	plan->scratch = NULL;
	plan->scratch_size = 0;
}

void plan_adopt(struct plan *plan)
{
	plan->shelf = &own_shelf;
}

void plan_put(struct plan *plan)
{
	struct shelf *shelf = plan->shelf;

	if (unlikely(plan->items.capacity > ITEMS_KEPT || plan->scratch_size > SCRATCH_KEPT))
		plan_shrink(plan);
	if (unlikely(shelf->count >= PLANS_KEPT)) {
		surplus_push(plan);
		return;
	}
	if (unlikely(!shelf->exit_hook.run))
		thread_at_exit(&shelf->exit_hook, shelf_empty);
	plan->next = shelf->first;
	shelf->first = plan;
	shelf->count++;
}

int plan_fail(struct plan *plan, int err)
{
	if (!plan->error) {
		plan->error = err;
		plan->reason = mem_strdup(failure_reason());
	}
	return plan->error;
}

int plan_sync(struct plan *plan)
{
	int err = plan->stream ? plan->environment->device->ops->stream_wait(plan->stream) : 0;

	traffic_end(plan);
	/* Not device_call(): even a wait that fails leaves the stream idle. */
	if (plan->stream && inject_failure("stream_wait"))
		return failure_set(-EIO, "stream_wait failed");
	return err;
}

void *plan_scratch(struct plan *plan, size_t size)
{
	if (likely(plan->scratch && size <= plan->scratch_size))
		return plan->scratch;
	mem_free(plan->scratch);
	size = size_align(size, PAGE_BYTES);
	plan->scratch = mem_alloc_aligned(size, PAGE_BYTES);
	plan->scratch_size = plan->scratch ? size : 0;
	if (!plan->scratch)
		failure_host_memory();
	return plan->scratch;
}

/* `at` is the address of the vector's array pointer, whatever that points to. */
int vector_grow(void *at, uint32_t *capacity, size_t used, size_t needed, size_t size)
{
	size_t count = size_max(size_max(needed, CLAIMS_SCANNED), 2 * (size_t)*capacity);
	void *array;

	if (needed > 4 * (size_t)ITEM_LIMIT)
		return failure_set(-E2BIG, "the construct maps too many items");
	memcpy(&array, at, sizeof(array));
	array = mem_resize(array, used * size, count * size);
	if (!array)
		return failure_host_memory();
	memcpy(at, &array, sizeof(array));
	*capacity = (uint32_t)count;
	return 0;
}
