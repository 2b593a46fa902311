/* SPDX-License-Identifier: Apache-2.0 */
/* Failing allocations and plugin calls: each in turn, and then at random among many threads. */
#include <limits.h>
#include <offramp/query.h>
#include <sys/wait.h>

#include "heap.h"
#include "hooks.h"
#include "mirror.h"
#include "stress.h"

#define CONSTRUCTS 60
#define PRELUDE 6 /* constructs that set the scene for each */
#define NO_FAULT_LEFT 3 /* an exit status */
#define STORM_ROUNDS 4096

static struct mirror mirror;
static long faults_met;

/* The message must pass on the cause, whichever layer met it. */
static void message_check(const char *point)
{
	const char *said = program_messages();

	if (!strstr(said, "error") || !(strstr(said, "failed") || strstr(said, "out of")))
		FAIL("after a fault at %s, the runtime said \"%s\"", point, said);
}

static void construct_draw(struct construct *construct, enum directive directive)
{
	do
		construct_generate(construct, &mirror.random, mirror.style, directive);
	while (mirror_judge(&mirror, construct) != CONFORMS);
}

/*
 * A construct that is stopped takes no count, and gives back either all of its counts or none. Each
 * word of the host holds its old value, or what the device had for it.
 */
static void aftermath_check(const struct model *before)
{
	bool as_before = true;

	for (int at = 0; at < CELLS; at++) {
		if (world[at] != before->cell[at].host && world[at] != mirror.model.cell[at].host &&
		    world[at] != before->cell[at].device)
			FAIL("cell %d of the host is damaged: %#lx", at, world[at]);
		as_before &= omp_target_is_present(&world[at], mirror.device) ==
			     (model_find(before, at) != NONE);
	}
	EXPECT(as_before || mirror.running->directive == EXIT_DATA);
	mirror.model = *before;
}

/* Returns whether the construct has an `nth` fault point. */
static bool construct_fault(uint64_t number, long nth, bool lasting)
{
	static const enum directive directives[] = { TARGET, TARGET, ENTER_DATA, EXIT_DATA,
						     UPDATE };
	struct construct construct;
	struct model before;
	const char *point;
	bool survived;

	mirror_start(&mirror, number / 2 % 2 ? STYLE_19 : STYLE_22, (int)number % DEVICES, number);
	for (unsigned int i = random_below(&mirror.random, PRELUDE); i; i--) {
		construct_draw(&construct, i % 3 ? ENTER_DATA : TARGET);
		EXPECT(mirror_run(&mirror, &construct, false));
		mirror_compare(&mirror);
	}
	construct_draw(&construct, directives[number % COUNT(directives)]);
	printf("construct %lu, fault %ld%s, ", number, nth, lasting ? " and on" : "");
	construct_print(&construct);
	before = mirror.model;
	faults_plan(nth, lasting);
	survived = mirror_run(&mirror, &construct, number / 4 % 2);
	point = faults_stop();
	if (survived) {
		mirror_compare(&mirror);
	} else {
		EXPECT(point);
		message_check(point);
		aftermath_check(&before);
	}
	mirror_finish(&mirror);
	faults_met += !survived;
	return point;
}

static void each_fault_in_constructs(void)
{
	delays_enable(false);
	program_register(STYLE_22);
	for (uint64_t number = 0; number < CONSTRUCTS; number++)
		for (long nth = 1;
		     construct_fault(number, nth, false) && construct_fault(number, nth, true);
		     nth++)
			continue;
	printf("%ld constructs were stopped\n", faults_met);
	EXPECT(faults_met > CONSTRUCTS);
}

static void *block;

/* A routine reports a fault in its result, and must then have had no effect. */
static void routines_use(int device)
{
	uint64_t sent[2] = { 1, 2 }, back[2] = { 0, 0 };
	int host = omp_get_num_devices();

	block = omp_target_alloc(sizeof(sent), device);
	if (!block)
		return;
	if (!omp_target_memcpy(block, sent, sizeof(sent), 0, 0, device, host) &&
	    !omp_target_memcpy(back, block, sizeof(sent), 0, 0, host, device))
		EXPECT(!memcmp(sent, back, sizeof(sent)));
	if (omp_target_associate_ptr(world, block, sizeof(sent), 0, device))
		EXPECT(!omp_target_is_present(world, device));
}

static void routines_undo(int device)
{
	omp_target_disassociate_ptr(world, device);
	omp_target_free(block, device);
	block = NULL;
}

static void image_register(void *unused)
{
	(void)unused;
	program_register(STYLE_19);
}

static void kernel_count(struct callback *callback, void **words)
{
	(void)callback;
	counter_add(words[0], 1);
}

/* Returns false if it was stopped. */
static bool region_count(int device, int cell, bool nowait)
{
	struct callback callback = { kernel_count };
	struct construct construct;
	struct call call = { &construct, device, nowait, .callback = &callback };

	construct_start(&construct, STYLE_22, TARGET);
	construct_add_section(&construct, (struct item){ cell, cell, cell + 1, TO | FROM, NONE });
	return call_run(&call);
}

/* Everything that happens once: starting the plugin, opening a device, loading the image. */
static int process_fault(int device, long nth, bool lasting)
{
	const char *point;
	bool survived;

	faults_plan(nth, lasting);
	survived = program_survives(image_register, NULL) && region_count(device, SPAN, true);
	if (survived)
		routines_use(device);
	point = faults_stop();
	printf("device %d, fault %ld%s at %s\n", device, nth, lasting ? " and on" : "",
	       point ?: "no point");
	if (!survived)
		message_check(point);
	EXPECT_EQUAL(world[SPAN], survived);
	if (block)
		routines_undo(device);
	program_unregister();
	program_expect_empty();
	EXPECT_EQUAL(plugin_images(), 0);
	return point ? EXIT_SUCCESS : NO_FAULT_LEFT;
}

/* The child ends with exit(), so that LeakSanitizer has its say. */
static bool process_fault_in_child(int device, long nth, bool lasting)
{
	pid_t child;
	int status;

	fflush(stdout);
	child = fork();
	if (!child)
		exit(process_fault(device, nth, lasting));
	EXPECT_EQUAL(waitpid(child, &status, 0), child);
	EXPECT(WIFEXITED(status) && (!status || WEXITSTATUS(status) == NO_FAULT_LEFT));
	return !status;
}

static void each_fault_from_the_start(void)
{
	delays_enable(false);
	/* Without a device there must be an error, rather than a region on the host. */
	setenv("OMP_TARGET_OFFLOAD", "mandatory", 1);
	for (int device = 0; device < DEVICES; device++) {
		long nth = 1;

		while (process_fault_in_child(device, nth, false) &&
		       process_fault_in_child(device, nth, true))
			nth++;
		EXPECT(nth > 10);
	}
}

static atomic_long regions_begun, regions_stopped;

/* Each cell belongs to one device, and is shared by all threads. */
static void regions_run(struct worker *worker)
{
	for (unsigned int i = 0; i < worker->rounds; i++) {
		int cell = (int)random_below(&worker->random, 2 + worker->count / 4);

		counter_add(&regions_begun, 1);
		if (!region_count(cell % DEVICES, cell, random_one_in(&worker->random, 2))) {
			message_check("random");
			counter_add(&regions_stopped, 1);
		}
	}
}

/* Nobody is left waiting for a creator or a drainer that has failed, and no junk is copied back. */
static void faults_among_threads(unsigned int threads)
{
	if (threads == 2)
		program_register(STYLE_22);
	faults_scatter(16);
	storm_run(regions_run, threads, STORM_ROUNDS);
	faults_stop();
	EXPECT(regions_stopped > 0 && regions_stopped < regions_begun);
	for (int at = 0; at < CELLS; at++)
		EXPECT(world[at] <= (uint64_t)regions_begun);
	program_expect_empty();
}

/* Threads, images and mappings of every shape come and go. */
static void generation_run(uint64_t number)
{
	struct construct construct;

	program_register(STYLE_22);
	storm_run(regions_run, 4, 64);
	mirror_start(&mirror, number % 2 ? STYLE_19 : STYLE_22, (int)(number / 2) % DEVICES,
		     number);
	for (int i = 0; i < 24; i++) {
		construct_draw(&construct, i % 3 ? TARGET : ENTER_DATA);
		EXPECT(mirror_run(&mirror, &construct, i % 2));
		mirror_compare(&mirror);
	}
	mirror_finish(&mirror);
	routines_use(mirror.device);
	routines_undo(mirror.device);
	program_unregister();
}

/*
 * Leaking one small block in each generation would exceed the allowance in every stretch. An
 * allocator shard that is used for the first time takes a whole chunk, but only once.
 */
static void no_growth(void)
{
	const uint64_t usual = 60, stretch = 3 * usual;
	const long allowance = (long)stretch * 48;
	long least = LONG_MAX;
	uint64_t number = 0;

	delays_enable(false);
	while (number < usual)
		generation_run(number++);
	while (number < 10 * usual) {
		long bytes = -heap_bytes_settled();

		for (uint64_t end = number + stretch; number < end;)
			generation_run(number++);
		bytes += heap_bytes_settled();
		printf("the heap grew by %ld bytes\n", bytes);
		least = bytes < least ? bytes : least;
	}
	EXPECT(least < allowance);
}

int main(int argc, char **argv)
{
	static const struct stress_case cases[] = {
		{ "each_fault_in_constructs", .once = each_fault_in_constructs },
		{ "each_fault_from_the_start", .once = each_fault_from_the_start },
		{ "faults_among_threads", .storm = faults_among_threads },
		{ "no_growth", .once = no_growth },
	};

	return stress_main(cases, COUNT(cases), argc > 1 ? argv[1] : NULL);
}
