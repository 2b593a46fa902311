/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A partner is an ordinary thread that works for one of libomp's hidden helpers. It inherits the
 * helper's signal mask and affinity, as a libomp worker would. It never exits, because libomp shuts
 * its helpers down when any thread that it knows of does.
 */
#include "partner.h"

#include "libomp.h"

#include <errno.h>
#include <fpu_control.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>
#include <xmmintrin.h>

struct partner {
	sem_t posted, done;
	void (*job)(void *data);
	void *data;
	unsigned int sse_control;
	fpu_control_t x87_control;
};

static _Thread_local struct partner *this_partner;

__attribute__((noreturn)) static void *partner_main(void *argument)
{
	struct partner *partner = argument;

	pthread_setname_np(pthread_self(), "offramp-partner");
	for (;;) {
		TEMP_FAILURE_RETRY(sem_wait(&partner->posted));
		_mm_setcsr(partner->sse_control);
		_FPU_SETCW(partner->x87_control);
		partner->job(partner->data);
		sem_post(&partner->done);
	}
}

static struct partner *partner_create(void)
{
	struct partner *partner = host_core->alloc(sizeof(*partner), _Alignof(struct partner));
	pthread_attr_t attributes;
	pthread_t thread;

	if (!partner)
		return NULL;
	sem_init(&partner->posted, 0, 0);
	sem_init(&partner->done, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, libomp.get_stacksize_s());
	if (pthread_create(&thread, &attributes, partner_main, partner)) {
		host_core->free(partner, sizeof(*partner), _Alignof(struct partner));
		partner = NULL;
	}
	pthread_attr_destroy(&attributes);
	return partner;
}

int partner_run(void (*job)(void *data), void *data)
{
	struct partner *partner = this_partner ? this_partner : partner_create();

	if (!partner)
		return -EAGAIN;
	this_partner = partner;
	partner->job = job;
	partner->data = data;
	partner->sse_control = _mm_getcsr();
	_FPU_GETCW(partner->x87_control);
	sem_post(&partner->posted);
	TEMP_FAILURE_RETRY(sem_wait(&partner->done));
	return 0;
}

void partner_forked(void)
{
	this_partner = NULL;
}
