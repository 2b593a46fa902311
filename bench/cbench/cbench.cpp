/* SPDX-License-Identifier: Apache-2.0 */
/* Runs follow one another, so the fixture and the time span of the present one are global. */
#include "cbench.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <deque>
#include <mutex>
#include <string>

#include <benchmark/benchmark.h>

struct cbench {
	benchmark::State &state;
	const cbench_spec &spec;
	double began, seconds;
	const char *broken_claim;
};

namespace
{

std::mutex lock; /* guards the next two */
struct {
	const cbench_spec *spec;
	int64_t argument;
} fixture;
struct {
	double first_start, last_stop;
} span;
std::atomic<bool> failed;

void fixture_end()
{
	if (fixture.spec && fixture.spec->teardown)
		fixture.spec->teardown();
	fixture.spec = nullptr;
}

void fixture_ensure(const cbench &bench)
{
	const std::lock_guard<std::mutex> guard(lock);

	if (fixture.spec == &bench.spec && fixture.argument == cbench_argument(&bench))
		return;
	fixture_end();
	fixture = { &bench.spec, cbench_argument(&bench) };
	if (bench.spec.setup)
		bench.spec.setup(&bench);
}

void thread_run(benchmark::State &state, const cbench_spec *spec)
{
	cbench bench = { state, *spec, 0, 0, nullptr };

	fixture_ensure(bench);
	state.SetItemsProcessed(state.max_iterations);
	spec->run(&bench);
	state.SetIterationTime(bench.seconds);
	if (!bench.broken_claim)
		return;
	failed = true;
	state.SkipWithError((std::string("wrong result: ") + bench.broken_claim).c_str());
}

} // namespace

void cbench_register(const cbench_spec *spec)
{
	static std::deque<cbench_spec> specs;

	specs.push_back(*spec);
	// NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the registry owns it
	auto *family = benchmark::RegisterBenchmark(spec->name, thread_run, &specs.back());

	family->UseManualTime();
	if (spec->range.name)
		family->ArgName(spec->range.name)
			->RangeMultiplier(spec->range.factor)
			->Range(spec->range.first, spec->range.last);
	if (spec->max_threads)
		family->ThreadRange(1, spec->max_threads);
	if (spec->iterations)
		family->Iterations(spec->iterations);
}

int cbench_main(int argc, char **argv)
{
	benchmark::Initialize(&argc, argv);
	if (benchmark::ReportUnrecognizedArguments(argc, argv))
		return 2;
	const size_t matched = benchmark::RunSpecifiedBenchmarks();

	fixture_end();
	benchmark::Shutdown();
	return !matched || failed;
}

/* All iterations are one batch, so the timed loop makes no call into this file. */
int64_t cbench_start(cbench *bench)
{
	if (bench->state.thread_index() == 0)
		span = { INFINITY, 0 };
	bench->state.KeepRunningBatch(bench->state.max_iterations);
	bench->began = cbench_now();
	return bench->state.max_iterations;
}

void cbench_stop(cbench *bench)
{
	const double now = cbench_now();

	{
		const std::lock_guard<std::mutex> guard(lock);

		span = { std::min(span.first_start, bench->began), std::max(span.last_stop, now) };
	}
	bench->state.KeepRunningBatch(1);
	bench->seconds = span.last_stop - span.first_start;
}

void cbench_set_seconds(cbench *bench, double seconds)
{
	bench->seconds = seconds;
}

double cbench_now(void)
{
	const auto now = std::chrono::steady_clock::now().time_since_epoch();

	return std::chrono::duration<double>(now).count();
}

const void *cbench_context(const cbench *bench)
{
	return bench->spec.context;
}

int64_t cbench_argument(const cbench *bench)
{
	return bench->spec.range.name ? bench->state.range(0) : 0;
}

int cbench_threads(const cbench *bench)
{
	return bench->state.threads();
}

int cbench_thread_index(const cbench *bench)
{
	return bench->state.thread_index();
}

void cbench_set_items(cbench *bench, int64_t items)
{
	bench->state.SetItemsProcessed(items);
}

void cbench_set_bytes(cbench *bench, int64_t bytes)
{
	bench->state.SetBytesProcessed(bytes);
}

void cbench_set_counter(cbench *bench, const char *name, double value)
{
	bench->state.counters[name] = value;
}

void cbench_check(cbench *bench, bool holds, const char *claim)
{
	if (!holds && !bench->broken_claim)
		bench->broken_claim = claim;
}
