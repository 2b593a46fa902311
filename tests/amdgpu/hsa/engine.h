/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Engines: the threads that do a device's work.
 *
 * Each GPU has a packet processor, a compute engine and three copy engines. The CPU agent has an
 * engine for host-to-host copies and one for handlers. All calls need the machine's mutex, except
 * the engines_*() ones.
 */
#ifndef STANDIN_ENGINE_H
#define STANDIN_ENGINE_H

#include <sys/queue.h>

#include "signals.h"

/* These follow enum standin_engine. Only the CPU agent has handlers. */
#define ENGINE_PACKETS STANDIN_ENGINES
#define ENGINE_HANDLERS STANDIN_COMPUTE

struct engine;

struct job {
	TAILQ_ENTRY(job) link;
	struct engine *engine;
	uint64_t duration_ns;
	uint64_t start_tick;
	bool (*ready)(struct job *job); /* null if it always is */
	/* Called in turn, with the mutex, without it, and with it again. finish() owns the job. */
	void (*start)(struct job *job);
	void (*run)(struct job *job);
	void (*finish)(struct job *job);
};

struct engine *engine_get(struct agent *agent, int kind);
uint64_t engine_bit(const struct engine *engine);
/* The caller then wakes or notifies the engine. */
void engine_add(struct engine *engine, struct job *job);
/* Give the job's times to its completion signal, if it has one, and complete that. */
void job_complete(struct job *job, struct signal *signal, bool profiled, bool failed);
/* Work that is submitted and unfinished, for the detection of deadlock. */
void engine_count_pending(int amount);

/* Wake engines now: for the device's own threads. */
void engines_wake(uint64_t mask);
/* Wake engines soon, usually without a system call: for the client's threads. */
void engines_notify(uint64_t mask);
void engines_flush(void);
void engines_hold(unsigned int kinds);

bool handler_is_running(void);
void handler_raise_memory_fault(struct agent *gpu, const void *address);
void handler_raise_queue_error(void (*callback)(hsa_status_t, hsa_queue_t *, void *),
			       hsa_status_t status, hsa_queue_t *queue, void *data);

const void *copy_last_source(void);

#endif
