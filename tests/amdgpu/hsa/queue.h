/* SPDX-License-Identifier: Apache-2.0 */
/* AQL queues, as the rest of the stand-in sees them. */
#ifndef STANDIN_QUEUE_H
#define STANDIN_QUEUE_H

#include "engine.h"

union packet {
	unsigned char bytes[64];
	uint32_t first_word; /* header and setup */
	hsa_kernel_dispatch_packet_t dispatch;
	hsa_barrier_and_packet_t barrier;
};

struct slot;

struct queue {
	hsa_queue_t public;
	_Alignas(64) _Atomic uint64_t write_index;
	_Alignas(64) _Atomic uint64_t read_index;

	/* The rest is under the machine's mutex. */
	LIST_ENTRY(queue) link;
	struct agent *gpu;
	struct engine *processor;
	void (*callback)(hsa_status_t status, hsa_queue_t *queue, void *data);
	void *data;
	struct slot *slots; /* each admitted packet, as it was when its doorbell rang */
	uint64_t rung; /* one past the highest doorbell value */
	uint64_t admitted; /* one past the last packet in the slots */
	unsigned int running; /* dispatches launched and not finished */
	bool suspended, profiled;
};

static inline unsigned int packet_field(const union packet *packet, int shift, int width)
{
	return (packet->first_word >> shift) % (1u << width);
}

#define PACKET_HEADER(packet, field) \
	packet_field(packet, HSA_PACKET_HEADER_##field, HSA_PACKET_HEADER_WIDTH_##field)

void queue_ring(struct queue *queue, hsa_signal_value_t index);

/* These need the machine's mutex. */
bool queues_step(struct agent *gpu);
void queue_fence(struct queue *queue, const union packet *packet, bool acquire);
void queue_suspend(struct queue *queue, hsa_status_t status);

#endif
