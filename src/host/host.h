/* SPDX-License-Identifier: Apache-2.0 */
/* The embedded plugin, which runs x86_64 images on this machine's own processors. */
#ifndef OFFRAMP_HOST_HOST_H
#define OFFRAMP_HOST_HOST_H

#include <offramp/plugin.h>

#include <pthread.h>
#include <stdatomic.h>

#define HOST_EXPORT __attribute__((visibility("default")))

#pragma GCC visibility push(hidden)

struct offramp_device {
	int number;
	/* Control variables of device scope, which kernels may set. 0 until one does. */
	atomic_int teams, team_threads;
	pthread_mutex_t reduction_lock; /* among teams that run at the same time */
};

extern const struct offramp_plugin host_plugin;
extern const struct offramp_core *host_core;

#pragma GCC visibility pop

#endif
