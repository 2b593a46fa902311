/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The program's own libomp. Offramp does not link to one: it may be preloaded into a process that
 * has none, or that loads one later and privately.
 */
#ifndef OFFRAMP_BASE_LIBOMP_H
#define OFFRAMP_BASE_LIBOMP_H

/* Find libomp among the dependencies of the object that holds `address`. Harmless to repeat. */
void libomp_locate(const void *address);
/* NULL if there is no libomp or it lacks the name. Takes the dynamic loader's lock. */
void *libomp_symbol(const char *name);

#endif
