/* SPDX-License-Identifier: Apache-2.0 */
/* The parts of the whole-region program. None of them knows which offload library it runs on. */
#ifndef BENCH_REGIONS_H
#define BENCH_REGIONS_H

void throughput_register(int max_threads);
void walkers_register(int max_threads);
void bulk_register(void);

#endif
