/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The time of a program from spawn to exit, and the peak memory that it prints. It has to say that
 * itself, because the kernel's figure for a child includes the parent's memory before the exec.
 */
#include <errno.h>
#include <error.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cbench.h"

/* Returns the number that it prints, or 0 if it fails. */
static double program_run(char *path)
{
	posix_spawn_file_actions_t actions;
	char *argv[] = { path, NULL }, output[64] = "";
	int ends[2], status, failure;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC))
		error(1, errno, "pipe");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	failure = posix_spawn(&child, path, &actions, NULL, argv, environ);
	if (failure)
		error(1, failure, "%s", path);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	failure = waitpid(child, &status, 0) != child || status ||
		  read(ends[0], output, sizeof(output) - 1) <= 0;
	close(ends[0]);
	return failure ? 0 : strtod(output, NULL);
}

static void startup_run(struct cbench *bench)
{
	double peak = 0;

	for (int64_t left = cbench_start(bench); left; left--) {
		peak = program_run((char *)cbench_context(bench));
		cbench_check(bench, peak > 0, "the program runs its region on a device");
	}
	cbench_stop(bench);
	cbench_set_counter(bench, "peak_bytes", peak);
}

int main(int argc, char **argv)
{
	if (argc < 2 || argv[1][0] == '-')
		error(2, 0, "usage: startup PROGRAM [--benchmark_FLAG...]");
	cbench_register(
		&(struct cbench_spec){ .name = "startup", .run = startup_run, .context = argv[1] });
	argv[1] = argv[0];
	return cbench_main(argc - 1, argv + 1);
}
