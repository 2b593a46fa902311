/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Monte Carlo for the two-dimensional Ising model, checked against Onsager's exact energy.
 *
 * Each host thread drives its own lattice, which stays on the device, and launches one short region
 * for each sweep. All threads read one table of acceptance thresholds.
 *
 *   clang-22 -O2 -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu ising.c -lm -o ising
 */
#include <dlfcn.h>
#include <math.h>
#include <omp.h>
#include <stdint.h>
#include <stdio.h>

enum {
	SIDE = 8,
	WARM_UP = 1000,
	SWEEPS = 200000
};

/* Hot enough that so small a lattice is within the tolerance of an infinite one. */
static const double TEMPERATURE = 5.0, TOLERANCE = 0.005;

/* The chance, out of 2^32, of a spin becoming +1, by the number of its neighbours that are. */
static uint32_t thresholds[5];

#pragma omp begin declare target
static int neighbours_up(const int8_t *spins, unsigned int row, unsigned int column)
{
	return spins[(row + 1) % SIDE * SIDE + column] + spins[(row - 1) % SIDE * SIDE + column] +
	       spins[row * SIDE + (column + 1) % SIDE] + spins[row * SIDE + (column - 1) % SIDE];
}

/* One heat-bath update of every spin. Returns the sum of each new spin times its local field. */
static int lattice_sweep(int8_t *spins, uint64_t *seed, const uint32_t *chances)
{
	uint64_t state = *seed;
	int alignment = 0;

	for (unsigned int site = 0; site < SIDE * SIDE; site++) {
		int up = neighbours_up(spins, site / SIDE, site % SIDE);

		state = state * 6364136223846793005U + 1442695040888963407U;
		spins[site] = (int8_t)(state >> 32 < chances[up]);
		alignment += (2 * spins[site] - 1) * (2 * up - 4);
	}
	*seed = state;
	return alignment;
}
#pragma omp end declare target

static double chain_mean_energy(uint64_t seed)
{
	int8_t spins[SIDE * SIDE] = { 0 };
	long total = 0;

#pragma omp target data map(to : spins, seed)
	for (int sweep = -WARM_UP; sweep < SWEEPS; sweep++) {
		int alignment = 0;

#pragma omp target map(to : spins, seed, thresholds) map(from : alignment)
		alignment = lattice_sweep(spins, &seed, thresholds);
		if (sweep >= 0)
			total += alignment;
	}
	return (double)-total / (2.0 * SIDE * SIDE * SWEEPS);
}

static double onsager_energy(double temperature)
{
	double x = 2 / temperature, modulus = 2 * sinh(x) / (cosh(x) * cosh(x));
	double a = 1, b = sqrt(1 - modulus * modulus);

	/* The complete elliptic integral is pi / 2 over this arithmetic-geometric mean. */
	for (int step = 0; step < 10; step++) {
		double mean = (a + b) / 2;

		b = sqrt(a * b);
		a = mean;
	}
	return -(1 + (2 * tanh(x) * tanh(x) - 1) / a) / tanh(x);
}

static void runtime_print(void)
{
	const char *(*allocator)(void) = dlsym(dlopen(NULL, RTLD_LAZY), "offramp_allocator");

	if (allocator)
		printf("runtime: Offramp with %s\n", allocator());
	else
		printf("runtime: LLVM's libomptarget\n");
}

int main(void)
{
	int threads = omp_get_max_threads(), on_host = 1;
	double energy = 0, exact = onsager_energy(TEMPERATURE), seconds;

#pragma omp target map(from : on_host)
	on_host = omp_is_initial_device();
	if (on_host) {
		fputs("ising: there is no device to offload to\n", stderr);
		return 1;
	}
	for (int up = 0; up <= 4; up++)
		thresholds[up] =
			(uint32_t)(UINT32_MAX / (1 + exp(-2 * (2 * up - 4) / TEMPERATURE)));

	seconds = -omp_get_wtime();
#pragma omp target data map(to : thresholds)
#pragma omp parallel for reduction(+ : energy)
	for (int chain = 0; chain < threads; chain++)
		energy += chain_mean_energy(chain + 1) / threads;
	seconds += omp_get_wtime();

	runtime_print();
	printf("energy:  %.4f a spin (exact: %.4f): %s\n", energy, exact,
	       fabs(energy - exact) < TOLERANCE ? "right" : "WRONG");
	printf("rate:    %.0f regions a second from %d threads\n",
	       (double)threads * (WARM_UP + SWEEPS) / seconds, threads);
	return !(fabs(energy - exact) < TOLERANCE);
}
