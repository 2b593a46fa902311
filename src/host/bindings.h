/* SPDX-License-Identifier: Apache-2.0 */
/* The imports of an image that lead into this plugin and not to the host's libraries. */
#ifndef OFFRAMP_HOST_BINDINGS_H
#define OFFRAMP_HOST_BINDINGS_H

enum binding_path {
	GATED, /* see gate.h */
	UNGATED, /* it needs nothing of libomp, or uses gate_call() */
};

struct binding {
	const char *name; /* null ends a list */
	void *function;
	enum binding_path path;
};

#pragma GCC visibility push(hidden)

extern const struct binding construct_bindings[], flang_bindings[], routine_bindings[];

#pragma GCC visibility pop

#endif
