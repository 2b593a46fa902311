/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A thread that has never offloaded forks, while others make and remove entries. The regions are in
 * a library, whose constructor starts the runtime before a preloaded allocator's has run.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "check.h"

void *churn(void *stop);

#ifdef LIBRARY

void *churn(void *stop)
{
	enum {
		BYTES = 1 << 22
	};
	char *bytes = calloc(2, BYTES);

	require_device();
	for (size_t i = 0; !atomic_load((atomic_bool *)stop); i = (i + 64) % BYTES) {
#pragma omp target map(tofrom : bytes[i : 1 + i % 999])
		bytes[i]++;
	}
	free(bytes);
	return NULL;
}

#else

static void *fork_once(void *unused)
{
	pid_t child = fork();
	int status;

	if (!child)
		_Exit(0);
	CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
	return unused;
}

int main(void)
{
	pthread_t churners[3], forker;
	atomic_bool stop = false;

	for (int i = 0; i < LENGTH(churners); i++)
		CHECK(!pthread_create(&churners[i], NULL, churn, &stop));
	for (int round = 0; round < 300; round++) {
		CHECK(!pthread_create(&forker, NULL, fork_once, NULL));
		CHECK(!pthread_join(forker, NULL));
	}
	atomic_store(&stop, true);
	for (int i = 0; i < LENGTH(churners); i++)
		CHECK(!pthread_join(churners[i], NULL));
	return 0;
}

#endif
