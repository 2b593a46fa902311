/* SPDX-License-Identifier: Apache-2.0 */
/*
 * An interop object gives the program the HSA agent, and a queue that it may submit to.
 *
 * FLAGS: -fopenmp-version=51 -lhsa-runtime64
 */
#include <hsa/hsa.h>
#include <pthread.h>

#include "scenarios.h"

static void barrier_submit(hsa_queue_t *queue, hsa_signal_t gate, hsa_signal_t done)
{
	uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
	hsa_barrier_and_packet_t *slot =
		(hsa_barrier_and_packet_t *)queue->base_address + index % queue->size;
	const hsa_barrier_and_packet_t packet = { .dep_signal[0] = gate,
						  .completion_signal = done };

	memcpy(&slot->reserved1, &packet.reserved1, sizeof(packet) - sizeof(uint32_t));
	__atomic_store_n((uint32_t *)slot, HSA_PACKET_TYPE_BARRIER_AND, __ATOMIC_RELEASE);
	hsa_signal_store_screlease(queue->doorbell_signal, (hsa_signal_value_t)index);
}

static void *gate_open_later(void *gate)
{
	usleep(20000);
	hsa_signal_store_screlease(*(hsa_signal_t *)gate, 0);
	return NULL;
}

static void use_waits_for_the_programs_packets(void)
{
	omp_interop_t object = omp_interop_none;
	hsa_device_type_t type;
	hsa_signal_t gate, done;
	pthread_t opener;
	int err;

#pragma omp interop init(targetsync : object)
	CHECK(!strcmp(omp_get_interop_str(object, omp_ipr_fr_name, &err), "hsa"));
	hsa_agent_t agent = { (uintptr_t)omp_get_interop_ptr(object, omp_ipr_device, &err) };

	CHECK(!hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type) &&
	      type == HSA_DEVICE_TYPE_GPU);
	CHECK(!hsa_signal_create(1, 0, NULL, &gate) && !hsa_signal_create(1, 0, NULL, &done));
	barrier_submit(omp_get_interop_ptr(object, omp_ipr_targetsync, &err), gate, done);
	CHECK(!pthread_create(&opener, NULL, gate_open_later, &gate));
#pragma omp interop use(object)
	CHECK(hsa_signal_load_scacquire(done) == 0);
#pragma omp interop destroy(object)
	pthread_join(opener, NULL);
}

SCENARIOS(use_waits_for_the_programs_packets)
