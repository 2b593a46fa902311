/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The part of an offloading program that its compiler and libomp would supply. The runtime is
 * linked in, with its messages, its abort() and its search for libomp diverted to here, so a test
 * can outlive a fatal error and choose when a deferred task is resumed.
 */
#ifndef OFFRAMP_STRESS_PROGRAM_H
#define OFFRAMP_STRESS_PROGRAM_H

#include "compiler.h"
#include "plugin.h"

extern char program_kernel; /* the key of the one target region */
extern uint64_t program_global[GLOBAL_WORDS]; /* declare target */

/* Register or unregister the program's image, with entries as that compiler lays them out. */
void program_register(enum style style);
void program_unregister(void);

/* Returns false if the runtime stopped the program meanwhile, which it must not do in silence. */
bool program_survives(void (*action)(void *), void *context);
/* What the runtime has said on this thread since program_survives() was last called. */
const char *program_messages(void);

/* Clang passes no array unless there is a mapper, and the shortcuts apply only without one. */
void **mappers_if_any(void **mappers, int count);

/* One execution of a construct. */
struct call {
	struct construct *construct;
	int device;
	bool nowait;
	bool planned; /* a region passes an array of null mappers, which rules out the shortcut */
	struct callback *callback; /* a target region's body */
	void *handle; /* set while a nowait construct is suspended */
	bool stopped; /* by a fatal error */
};

/* Both return whether the call is over. */
bool call_start(struct call *call);
bool call_resume(struct call *call);
/* Start it and see it through. Returns false if it was stopped. */
bool call_run(struct call *call);
/* Run a data construct that has one section, and must succeed. */
void section_run(int device, enum directive directive, int begin, int end, unsigned int modifiers);

/* No entry and no block of device memory may remain, once what is kept for reuse is given back. */
void program_expect_empty(void);

#endif
