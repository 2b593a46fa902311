/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A league runs every iteration once and combines every result, whoever launches it, and whether
 * its teams run side by side or in turn.
 *
 * RUN: one-thread
 * ENV: OMP_NUM_THREADS=1
 * RUN: six-threads
 * ENV: OMP_NUM_THREADS=6 KMP_BLOCKTIME=0
 */
#include "launchers.h"

enum {
	N = 103,
	TASKS = 8
};

static void loop_is_covered(int teams, int count)
{
	int visits[N] = { 0 }, last = -1;

#pragma omp target teams distribute parallel for num_teams(teams) lastprivate(last) \
	map(tofrom : visits, last)
	for (int i = 0; i < count; i++) {
		visits[i]++;
		last = i;
	}
	for (int i = 0; i < N; i++)
		CHECK(visits[i] == (i < count));
	CHECK(!count || last == count - 1);
}

static void chunks_go_round(int teams, int chunk)
{
	int owners[N];
	long last = -1;

#pragma omp target teams distribute num_teams(teams) dist_schedule(static, chunk) \
	lastprivate(last) map(from : owners) map(tofrom : last)
	for (long i = 0; i < N; i++) {
		owners[i] = omp_get_team_num() + 1000 * omp_get_num_teams();
		last = i;
	}
	for (int i = 0; i < N; i++)
		CHECK(owners[i] == i / chunk % teams + 1000 * teams);
	CHECK(last == N - 1);
}

static void results_are_combined(int teams)
{
	unsigned long sum = 0, bins[3] = { 0 };
	unsigned int most = 0;

#pragma omp target teams distribute parallel for num_teams(teams) reduction(+ : sum, bins) \
	schedule(dynamic, 2)
	for (unsigned long i = 1; i <= N; i++) {
		sum += i;
		bins[i % 3]++;
	}
#pragma omp target teams distribute num_teams(teams) reduction(max : most)
	for (unsigned int i = N; i > 0; i--)
		most = i > most ? i : most;
	CHECK(sum == N * (N + 1) / 2 && bins[0] + bins[1] + bins[2] == N && most == N);
}

static void teams_are_initial_threads(void)
{
	int wrong = 0, members = 0;

#pragma omp target teams device(2) num_teams(2) thread_limit(3) reduction(+ : wrong, members)
#pragma omp parallel num_threads(7) reduction(+ : wrong, members)
	{
		wrong = omp_get_device_num() != 2 || omp_get_level() != 1 ||
			omp_get_num_teams() != 2 || omp_get_thread_limit() != 3;
		members = 1 << (3 * omp_get_team_num() + omp_get_thread_num());
	}
	CHECK(!wrong && members == 63);
}

static void target_limits_its_threads(void)
{
	int size = 0, limit = 0;

#pragma omp target thread_limit(2) map(from : size, limit)
#pragma omp parallel num_threads(5)
#pragma omp masked
	{
		size = omp_get_num_threads();
		limit = omp_get_thread_limit();
	}
	CHECK(size == 2 && limit == 2);
}

static void launch_all(void)
{
	static const int sizes[] = { 1, 2, 7, 200 };

	for (int i = 0; i < LENGTH(sizes); i++) {
		loop_is_covered(sizes[i], N);
		loop_is_covered(sizes[i], i);
		chunks_go_round(sizes[i], sizes[(i + 2) % 4]);
		results_are_combined(sizes[i]);
	}
	teams_are_initial_threads();
	target_limits_its_threads();
}

static void deferred_leagues_complete(void)
{
	static int rows[TASKS][N];

	for (int round = 1; round <= 10; round++) {
		for (int task = 0; task < TASKS; task++) {
			int *row = rows[task];

#pragma omp target teams distribute parallel for nowait num_teams(2) num_threads(1 + task % 2) \
	map(tofrom : row[0 : N])
			for (int i = 0; i < N; i++)
				row[i]++;
		}
#pragma omp taskwait
		for (int i = 0; i < TASKS * N; i++)
			CHECK(rows[i / N][i % N] == round);
	}
}

static void lone_launcher_gets_every_thread(int threads)
{
	int size = 0;

#pragma omp target teams distribute parallel for reduction(max : size)
	for (int i = 0; i < N; i++)
		size = omp_get_num_threads();
	CHECK(size == threads);
}

static void host_league_launches(void)
{
#pragma omp teams distribute parallel for num_teams(2)
	for (int i = 0; i < 4; i++) {
		loop_is_covered(3, N);
		results_are_combined(3);
	}
}

int main(int argc, char **argv)
{
	require_device();
	CHECK(argc > 1);
	lone_launcher_gets_every_thread(strcmp(argv[1], "one-thread") == 0 ? 1 : 6);
	deferred_leagues_complete();
	if (omp_get_num_procs() > 1)
		host_league_launches();
	launch_from_everywhere(launch_all);
	CHECK_NOTHING_MAPPED();
	return 0;
}
