/* SPDX-License-Identifier: Apache-2.0 */
/* The one thread that calls back into the client: signal handlers, queue errors, memory faults. */
#include <stdio.h>
#include <stdlib.h>

#include "engine.h"

struct callback {
	struct job job;
	void *data;

	struct signal *signal;
	hsa_signal_condition_t condition;
	hsa_signal_value_t operand, seen;
	hsa_amd_signal_handler on_signal;
	bool again;

	void (*on_queue_error)(hsa_status_t status, hsa_queue_t *queue, void *data);
	hsa_status_t status;
	hsa_queue_t *queue;

	hsa_amd_event_t event;
};

static struct {
	hsa_amd_system_event_callback_t callback;
	void *data;
} system_handlers[8];
static unsigned int system_handler_count;
static _Thread_local bool on_handler_thread;

bool handler_is_running(void)
{
	return on_handler_thread;
}

static void callback_start(struct job *job)
{
	struct callback *callback = (struct callback *)job;

	on_handler_thread = true;
	if (callback->signal)
		signal_unwatch(callback->signal);
}

static void callback_arm(struct callback *callback)
{
	struct engine *engine = engine_get(&agents[0], ENGINE_HANDLERS);

	if (callback->signal)
		signal_watch(callback->signal, engine_bit(engine));
	engine_add(engine, &callback->job);
	engines_notify(engine_bit(engine));
}

static void callback_finish(struct job *job)
{
	struct callback *callback = (struct callback *)job;

	if (callback->again)
		callback_arm(callback);
	else
		free(callback);
}

static void callback_submit(const struct callback *model)
{
	struct callback *callback = checked_calloc(1, sizeof(*callback));

	*callback = *model;
	callback->job.start = callback_start;
	callback->job.finish = callback_finish;
	callback_arm(callback);
}

static bool signal_handler_ready(struct job *job)
{
	struct callback *callback = (struct callback *)job;

	callback->seen = signal_read(callback->signal);
	return signal_meets(callback->seen, callback->condition, callback->operand);
}

static void signal_handler_run(struct job *job)
{
	struct callback *callback = (struct callback *)job;

	callback->again = callback->on_signal(callback->seen, callback->data);
}

hsa_status_t hsa_amd_signal_async_handler(hsa_signal_t signal, hsa_signal_condition_t cond,
					  hsa_signal_value_t value, hsa_amd_signal_handler handler,
					  void *arg)
{
	ENTER();
	REQUIRE(25, !signal_get(signal)->polled, "a handler needs a signal with an interrupt");
	if (fault_due(FAULT_HANDLER))
		return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
	counter_add(STANDIN_HANDLERS, 1);
	callback_submit(&(struct callback){
		.job = { .ready = signal_handler_ready, .run = signal_handler_run },
		.data = arg,
		.signal = signal_get(signal),
		.condition = cond,
		.operand = value,
		.on_signal = handler,
	});
	return HSA_STATUS_SUCCESS;
}

static void queue_error_run(struct job *job)
{
	struct callback *callback = (struct callback *)job;

	callback->on_queue_error(callback->status, callback->queue, callback->data);
}

void handler_raise_queue_error(void (*callback)(hsa_status_t, hsa_queue_t *, void *),
			       hsa_status_t status, hsa_queue_t *queue, void *data)
{
	REQUIRE(23, callback, "error %#x on a queue without a callback", status);
	callback_submit(&(struct callback){
		.job.run = queue_error_run,
		.data = data,
		.on_queue_error = callback,
		.status = status,
		.queue = queue,
	});
}

static void memory_fault_run(struct job *job)
{
	const hsa_amd_event_t *event = &((struct callback *)job)->event;
	bool handled = false;

	machine_lock();
	unsigned int count = system_handler_count;

	machine_unlock();
	for (unsigned int i = 0; i < count; i++)
		handled |= !system_handlers[i].callback(event, system_handlers[i].data);
	REQUIRE(23, handled, "no handler took the GPU memory fault at %#lx",
		event->memory_fault.virtual_address);
}

/* The hardware reports only the page. */
void handler_raise_memory_fault(struct agent *gpu, const void *address)
{
	callback_submit(&(struct callback){
		.job.run = memory_fault_run,
		.event.event_type = HSA_AMD_GPU_MEMORY_FAULT_EVENT,
		.event.memory_fault = { agent_handle(gpu), (uintptr_t)address / PAGE * PAGE,
					HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT },
	});
}

hsa_status_t hsa_amd_register_system_event_handler(hsa_amd_system_event_callback_t callback,
						   void *data)
{
	ENTER();
	if (system_handler_count == ARRAY_SIZE(system_handlers))
		return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
	system_handlers[system_handler_count].callback = callback;
	system_handlers[system_handler_count++].data = data;
	return HSA_STATUS_SUCCESS;
}
