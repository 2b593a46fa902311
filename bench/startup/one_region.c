/* SPDX-License-Identifier: Apache-2.0 */
/* The least that an offloading program can do. Prints its peak resident set, in bytes. */
#include <omp.h>

#include "../support.h"

int main(void)
{
	int on_host = 1;

#pragma omp target map(tofrom : on_host)
	on_host = omp_is_initial_device();
	printf("%.0f\n", status_bytes("VmHWM"));
	return on_host;
}
