/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Regions on the stand-in's simulated GPU. The same binary runs on Offramp and on LLVM's library.
 *
 * overlap  A copy in, a kernel and a copy out. simulate.py makes the three take equally long.
 * submit   The host's time in a region, less the time that it is blocked waiting for the GPU.
 */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "cbench.h"
#include "standin.h"

#define OVERLAP_WORDS (500000 / sizeof(int)) /* simulate.py knows this size */
#define SUBMIT_WORDS 256
#define SUBMIT_REGIONS 2000

static const struct standin_controls *standin;

static uint64_t kernels_finished(void)
{
	return standin->count(STANDIN_KERNELS_FINISHED);
}

static int region_with_copies(int *in, int *out, size_t words)
{
	in[0]++;
#pragma omp target map(to : in[0 : words]) map(from : out[0 : words])
	out[words - 1] = in[0];
	return out[words - 1];
}

static void overlap(struct cbench *bench)
{
	int *in = calloc(OVERLAP_WORDS, sizeof(int)), *out = calloc(OVERLAP_WORDS, sizeof(int));
	int regions = region_with_copies(in, out, OVERLAP_WORDS);
	bool right = true;

	for (int64_t left = cbench_start(bench); left; left--)
		right &= region_with_copies(in, out, OVERLAP_WORDS) == ++regions;
	cbench_stop(bench);
	cbench_check(bench, right, "every region returns its input");
	free(in);
	free(out);
}

static int a[SUBMIT_WORDS], b[SUBMIT_WORDS], c[SUBMIT_WORDS], d[SUBMIT_WORDS];

static void region_resident(void)
{
#pragma omp target map(a, b, c, d)
	a[0] += b[0] + c[0] + d[0] + 1;
}

static void region_copying(void)
{
#pragma omp target map(tofrom : a) map(to : b, c, d)
	a[0] += b[0] + c[0] + d[0] + 1;
}

static int seconds_compare(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) -
	       (*(const double *)left < *(const double *)right);
}

/* The median leaves out regions whose thread was preempted by the stand-in's own. */
static void submit_time(struct cbench *bench, void (*region)(void))
{
	static double seconds[SUBMIT_REGIONS];
	uint64_t kernels = kernels_finished();

	cbench_start(bench);
	for (int i = 0; i < SUBMIT_REGIONS; i++) {
		uint64_t waited = standin->wait_ns();
		double start = cbench_now();

		region();
		seconds[i] = cbench_now() - start - (double)(standin->wait_ns() - waited) * 1e-9;
	}
	cbench_stop(bench);
	qsort(seconds, SUBMIT_REGIONS, sizeof(seconds[0]), seconds_compare);
	cbench_set_seconds(bench, seconds[SUBMIT_REGIONS / 2] * SUBMIT_REGIONS);
	cbench_check(bench, kernels_finished() - kernels == SUBMIT_REGIONS, "it runs on the GPU");
}

static void submit_copying(struct cbench *bench)
{
	a[0] = 0;
	submit_time(bench, region_copying);
	cbench_check(bench, a[0] == SUBMIT_REGIONS, "every region adds one");
}

static void submit_resident(struct cbench *bench)
{
	a[0] = 0;
#pragma omp target data map(a, b, c, d)
	submit_time(bench, region_resident);
	cbench_check(bench, a[0] == SUBMIT_REGIONS, "every region adds one");
}

int main(int argc, char **argv)
{
	region_copying();
	standin = standin_find();
	if (!standin || !kernels_finished()) {
		fputs("overlap: the default device is not the stand-in's GPU\n", stderr);
		return 1;
	}
	cbench_register(&(struct cbench_spec){
		.name = "overlap", .run = overlap, .max_threads = 8, .iterations = 50 });
	cbench_register(&(struct cbench_spec){
		.name = "submit/resident", .run = submit_resident, .iterations = SUBMIT_REGIONS });
	cbench_register(&(struct cbench_spec){
		.name = "submit/copying", .run = submit_copying, .iterations = SUBMIT_REGIONS });
	return cbench_main(argc, argv);
}
