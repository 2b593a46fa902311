/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A plugin that takes the host plugin's place at link time. Its queued work can be made to fail,
 * and its one kernel calls back into the test.
 */
#ifndef OFFRAMP_STRESS_PLUGIN_H
#define OFFRAMP_STRESS_PLUGIN_H

#include <stdint.h>

enum {
	DEVICE_DIRECT, /* the core copies for itself */
	DEVICE_QUEUED, /* work waits in a stream, often for as long as plugin.h allows */
	DEVICES,
};

#define GLOBAL_WORDS 4 /* the size of any variable in an image */

/* A launch's first parameter points to one of these. `words` are the other parameters. */
struct callback {
	void (*run)(struct callback *callback, void **words);
};

/* How many blocks of device memory are allocated, and how many images loaded. */
long plugin_blocks(void);
long plugin_images(void);

#endif
