/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Heat diffusion on a ring that is split between MPI ranks. The field stays on the device, and MPI
 * exchanges halos straight from device memory, which on a GPU needs a GPU-aware MPI.
 *
 *   clang-22 -O2 -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu halo.c \
 *       $(pkg-config --cflags --libs mpich) -lm -o halo
 *   mpirun -n 2 offramp run -- ./halo
 */
#include <math.h>
#include <mpi.h>
#include <omp.h>
#include <stdio.h>

enum {
	CELLS = 64,
	STEPS = 200
};

static const double RATE = 0.25;

static void halo_exchange(double *field, int rank, int ranks)
{
	int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;

#pragma omp target data use_device_ptr(field)
	{
		MPI_Sendrecv(&field[1], 1, MPI_DOUBLE, left, 0, &field[CELLS + 1], 1, MPI_DOUBLE,
			     right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		MPI_Sendrecv(&field[CELLS], 1, MPI_DOUBLE, right, 1, &field[0], 1, MPI_DOUBLE, left,
			     1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
}

static void field_step(double *next, const double *field)
{
#pragma omp target
	for (int i = 1; i <= CELLS; i++)
		next[i] = field[i] + RATE * (field[i - 1] - 2 * field[i] + field[i + 1]);
}

/* One wave around the ring keeps its shape and decays by a known factor. */
static double largest_error(int rank, int ranks)
{
	double fields[2][CELLS + 2] = { { 0 } }, angle = 2 * M_PI / (CELLS * ranks), error = 0;
	double decay = pow(1 - 2 * RATE * (1 - cos(angle)), STEPS);

	for (int i = 1; i <= CELLS; i++)
		fields[0][i] = cos(angle * (rank * CELLS + i));
#pragma omp target data map(tofrom : fields)
	for (int step = 0; step < STEPS; step++) {
		halo_exchange(fields[step % 2], rank, ranks);
		field_step(fields[1 - step % 2], fields[step % 2]);
	}
	for (int i = 1; i <= CELLS; i++)
		error = fmax(error,
			     fabs(fields[STEPS % 2][i] - decay * cos(angle * (rank * CELLS + i))));
	return error;
}

int main(int argc, char **argv)
{
	int rank, ranks, devices = omp_get_num_devices();
	double error;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if (devices)
		omp_set_default_device(rank % devices);
	error = largest_error(rank, ranks);
	printf("rank %d on device %d of %d: %s\n", rank, omp_get_default_device(), devices,
	       error < 1e-12 ? "right" : "WRONG");
	MPI_Finalize();
	return !(error < 1e-12);
}
