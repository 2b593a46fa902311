/* SPDX-License-Identifier: Apache-2.0 */
/* Kernel dispatch packets. */
#ifndef STANDIN_DISPATCH_H
#define STANDIN_DISPATCH_H

#include "queue.h"

#define MAX_STACK 262128 /* what a queue may be made with, for each work-item */
#define MAX_WAVE_STACK 8387584

struct dispatch;

/* These two need the machine's mutex. */
struct dispatch *dispatch_admit(struct queue *queue, const union packet *packet);
void dispatch_launch(struct dispatch *dispatch);

void dispatch_last(struct standin_dispatch *record);

#endif
