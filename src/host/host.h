/* SPDX-License-Identifier: Apache-2.0 */
/* The embedded plugin, which runs x86_64 images on this machine's own processors. */
#ifndef OFFRAMP_HOST_HOST_H
#define OFFRAMP_HOST_HOST_H

#include <offramp/plugin.h>

#include <stdatomic.h>

#pragma GCC visibility push(hidden)

struct offramp_device {
	int number;
	/* Control variables of device scope, which kernels may set. 0 leaves the choice to us. */
	atomic_int default_teams, default_team_threads;
};

extern const struct offramp_plugin host_plugin;
extern const struct offramp_core *host_core;

#pragma GCC visibility pop

#endif
