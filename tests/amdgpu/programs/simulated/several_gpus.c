/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Several GPUs, listed before the four host devices.
 *
 * ENV: HSA_STANDIN_GPUS=gfx942,gfx942,gfx942 GPUS_SEEN=012
 * RUN: all
 * RUN: all
 * ENV: HSA_STANDIN_PEERS=0
 * RUN: all
 * ENV: ROCR_VISIBLE_DEVICES=2,0 GPUS_SEEN=20
 * RUN: all
 * ENV: HSA_STANDIN_GPUS=gfx90a,gfx942,gfx1100,gfx942 GPUS_SEEN=13
 */
#include "scenarios.h"

enum {
	HOST_DEVICES = 4,
	N = 50000
};

static int calls;
#pragma omp declare target(calls)

static int gpu_count(void)
{
	return (int)strlen(getenv("GPUS_SEEN"));
}

static void gpus_come_first(void)
{
	CHECK(omp_get_num_devices() == gpu_count() + HOST_DEVICES);
	for (int device = 0; device < omp_get_num_devices(); device++) {
		CHECK(device_is_gpu(device) == (device < gpu_count()));
		CHECK(device >= gpu_count() ||
		      last_dispatch().gpu == getenv("GPUS_SEEN")[device] - '0');
	}
}

static void each_has_its_number_and_globals(void)
{
#pragma omp parallel for num_threads(gpu_count())
	for (int device = 0; device < gpu_count(); device++) {
		for (int round = 1; round <= 20; round++) {
			int seen = 0, number = -1;

#pragma omp target device(device) map(from : seen, number)
			seen = ++calls, number = omp_get_device_num();
			CHECK(seen == round && number == device);
		}
	}
}

/* From the host through every GPU and one host device, then back. */
static void data_travels_between_devices(void)
{
	static int sent[N], received[N];
	int from = omp_get_initial_device();
	uint64_t peer_copies = COUNT(COPIES_PEER);
	int *buffers[8], *source = sent;

	for (int i = 0; i < N; i++)
		sent[i] = i;
	for (int to = 0; to <= gpu_count(); from = to++) {
		int *buffer = buffers[to] = omp_target_alloc(sizeof(sent), to);

		CHECK(!omp_target_memcpy(buffer, source, sizeof(sent), 0, 0, to, from));
#pragma omp target device(to) is_device_ptr(buffer)
		buffer[N - 1]++;
		source = buffer;
	}
	CHECK(!omp_target_memcpy(received, source, sizeof(sent), 0, 0, omp_get_initial_device(),
				 from));
	sent[N - 1] += gpu_count() + 1;
	CHECK(!memcmp(sent, received, sizeof(sent)));
	CHECK(COUNT(COPIES_PEER) - peer_copies ==
	      (getenv("HSA_STANDIN_PEERS") ? 0 : gpu_count() - 1));
	for (int device = 0; device <= gpu_count(); device++)
		omp_target_free(buffers[device], device);
}

/* Opening memory to one peer must not close it to another. */
static void one_buffer_goes_to_every_peer(void)
{
	int *source = omp_target_alloc(N, 0);

#pragma omp parallel for num_threads(gpu_count())
	for (int to = 1; to < gpu_count(); to++) {
		void *buffer = omp_target_alloc(N, to);

		for (int round = 0; round < 20; round++)
			CHECK(!omp_target_memcpy(buffer, source, N, 0, 0, to, 0));
		omp_target_free(buffer, to);
	}
	omp_target_free(source, 0);
}

static void pinned_memory_reaches_every_gpu(void)
{
	int *pinned = omp_alloc(sizeof(int), llvm_omp_target_host_mem_alloc);

	*pinned = 0;
	for (int device = 0; device < gpu_count(); device++) {
#pragma omp target device(device) is_device_ptr(pinned)
		++*pinned;
	}
	CHECK(*pinned == gpu_count());
	omp_free(pinned, llvm_omp_target_host_mem_alloc);
}

SCENARIOS(gpus_come_first, each_has_its_number_and_globals, data_travels_between_devices,
	  one_buffer_goes_to_every_peer, pinned_memory_reaches_every_gpu)
