/* SPDX-License-Identifier: Apache-2.0 */
/* Turns the CPU's faults into the GPU's. */
#ifndef STANDIN_TRAP_H
#define STANDIN_TRAP_H

enum trap {
	TRAP_NONE,
	TRAP_MEMORY,
	TRAP_INSTRUCTION,
};

void trap_install(void);
/* Run a kernel. On a memory fault, also gives the address. */
enum trap trap_run(void (*body)(void *data), void *data, void **address);

#endif
