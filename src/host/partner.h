/* SPDX-License-Identifier: Apache-2.0 */
#ifndef OFFRAMP_HOST_PARTNER_H
#define OFFRAMP_HOST_PARTNER_H

#pragma GCC visibility push(hidden)

/* Run `job` on this thread's partner and wait for it. Fails only if no thread can be created. */
int partner_run(void (*job)(void *data), void *data);
void partner_forked(void);

#pragma GCC visibility pop

#endif
