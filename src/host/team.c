/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A team is a libomp team nested in the region's team of one. libomp's own leagues work only on an
 * initial thread, so a league is built here: a few lanes, each a thread that runs some of the
 * teams one after another.
 */
#include "team.h"

#include "call.h"

/* ThreadSanitizer cannot see libomp's forks and joins, unless the program also loads Archer. */
void __tsan_acquire(const void *address) __attribute__((weak));
void __tsan_release(const void *address) __attribute__((weak));

/*
 * Clauses tuned for a GPU ask for hundreds of threads in each of hundreds of teams. A league gets
 * more threads than its share of the processors only up to this many.
 */
#define LEAGUE_SPARE_THREADS 8
/* Bounds what a team keeps on the stack. libomp can start no more than this either. */
#define TEAM_MAX_THREADS 32768

/* A team or a league, and the region that each of its members starts from. */
struct group {
	const struct outlined *body;
	struct region region;
};

static void outlined_call(const struct outlined *body, int gtid, int thread)
{
	void *words[body->arg_count + 2];

	words[0] = &gtid;
	words[1] = &thread;
	for (size_t i = 0; i < body->arg_count; i++)
		words[i + 2] = body->args[i];
	call_words(body->function, words, body->arg_count + 2);
}

static void sanitizer_note(void (*annotation)(const void *address), const void *address)
{
	if (annotation)
		annotation(address);
}

/* The copy stays behind, for the tasks that the member runs in the team's last barrier. */
static void member_main(const int *gtid, const int *thread, const struct group *team)
{
	sanitizer_note(__tsan_acquire, &team->body);
	*region_current() = team->region;
	outlined_call(team->body, *gtid, *thread);
	sanitizer_note(__tsan_release, &team->region);
}

static void team_run_alone(const struct outlined *body, int gtid)
{
	libomp.serialized_parallel(body->where, gtid);
	outlined_call(body, gtid, 0);
	libomp.end_serialized_parallel(body->where, gtid);
}

static void team_run_several(struct region *region, const struct outlined *body, int threads,
			     int gtid)
{
	struct group team = { .body = body, .region = *region };
	struct region own = *region;
	atomic_uint loops_done[threads];

	for (int i = 0; i < threads; i++)
		atomic_init(&loops_done[i], 0);
	team.region.loops_done = loops_done;
	team.region.in_static_loop = false;
	team.region.room = limit_share(region->room, threads);
	libomp.push_num_threads(body->where, gtid, threads);
	sanitizer_note(__tsan_release, &team.body);
	libomp.fork_call(body->where, 1, member_main, &team);
	sanitizer_note(__tsan_acquire, &team.region);
	*region = own;
}

void team_run(const struct outlined *body, int threads)
{
	struct region *region = region_awake();
	int gtid = libomp.global_thread_num(no_position);

	threads = limit_min(threads > 0 ? threads : libomp.get_max_threads(), region->room);
	if (threads > 1)
		team_run_several(region, body, limit_min(threads, TEAM_MAX_THREADS), gtid);
	else
		team_run_alone(body, gtid);
}

static void lane_run(struct region *region, const struct outlined *body, int lane, int lanes)
{
	struct span teams = span_split((struct span){ 0, (uint64_t)region->teams }, lane, lanes);
	int gtid = libomp.global_thread_num(no_position);

	for (uint64_t team = teams.begin; team < teams.end; team++) {
		region->team = (int)team;
		region_reset_controls(region);
		outlined_call(body, gtid, 0);
	}
}

static void lane_main(const int *gtid, const int *lane, const struct group *league)
{
	struct region region = league->region;
	struct region_scope scope = region_begin(&region);
	int lanes = libomp.get_num_threads();

	(void)gtid;
	region_wake(&region);
	lane_run(&region, league->body, *lane, lanes);
	region_end(&region, scope);
}

/* Turn a kernel's region into that of each of its teams. Returns the number of lanes. */
static int league_size(struct region *region, int teams, int thread_limit)
{
	const struct offramp_device *device = region->image->device;
	int lanes, spare;

	if (teams <= 0)
		teams = device_teams(device);
	if (thread_limit <= 0)
		thread_limit = device_team_threads(device);
	region->teams = teams > 0 ? teams : 1;
	lanes = limit_min(limit_min(region->teams, region->threads), region->room);
	region->threads = limit_share(region->threads, lanes);
	region->thread_limit = limit_min(region->thread_limit, thread_limit);
	region->room = limit_min(limit_share(region->room, lanes), thread_limit);
	spare = limit_share(LEAGUE_SPARE_THREADS, region->teams);
	region->room = limit_min(region->room, spare > region->threads ? spare : region->threads);
	region->in_league = lanes > 1;
	return lanes;
}

void league_run(const struct outlined *body, int teams, int thread_limit)
{
	struct region *region = region_awake();
	struct group league = { .body = body, .region = *region };
	int lanes = league_size(&league.region, teams, thread_limit);
	void *args[] = { &league };

	if (lanes > 1) {
		team_run(&(struct outlined){ body->where, lane_main, args, 1 }, lanes);
	} else {
		/* A kernel does nothing after its teams construct, so it needs nothing back. */
		*region = league.region;
		lane_run(region, body, 0, 1);
	}
}
