#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Measure overlap and submission on the stand-in, with Offramp and with LLVM 19 and 22.

Run it as `ninja -C BUILD overlap`. Every figure is simulated: no GPU takes part.
"""

import argparse
import dataclasses
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import gpu
import toolchain

HERE = Path(__file__).resolve().parent
STAGE_US = 2000
REGION_BYTES = 500_000  # each way, as in overlap.c
SERIALISED_RATE = 1e6 / (3 * STAGE_US)
EQUAL_STAGES = {
    "HSA_STANDIN_KERNEL_US": str(STAGE_US),
    "HSA_STANDIN_MB_PER_S": str(REGION_BYTES // STAGE_US),
}
# A filter for the benchmarks, and the stand-in's settings for them.
RUNS: dict[str, dict[str, str]] = {"overlap.*threads:[18]$": EQUAL_STAGES, "submit": {}}
# The fastest batch counts: a virtual machine's speed can halve from one to the next.
SUBMIT_BATCHES = 15
OFFRAMP = "Offramp"

Rates = dict[str, dict[str, list[float]]]  # regions a second, by benchmark and library


def build(machine: gpu.Machine, version: int, cbench: Path) -> Path:
    flags = [*gpu.compiler_flags(machine, version), f"-I{HERE.parent / 'cbench'}"]
    flags += [f"-I{gpu.SUITE / 'hsa'}", f"-L{cbench}", "-lcbench", f"-Wl,-rpath,{cbench}"]
    return toolchain.build(HERE / "overlap.c", version, flags, machine.cache)


def measure(machine: gpu.Machine, version: int, program: Path) -> dict[str, float]:
    env = next(gpu.environments(machine, version))
    env |= {"HSA_STANDIN_KERNELS": "1", "HSA_STANDIN_PROTECT": "0"}
    rates: dict[str, float] = {}
    for pattern, settings in RUNS.items():
        command = [str(program), f"--benchmark_filter={pattern}", "--benchmark_format=json"]
        command += [f"--benchmark_repetitions={SUBMIT_BATCHES}"] if pattern == "submit" else []
        report = json.loads(subprocess.check_output(command, env=env | settings))
        for row in report["benchmarks"]:
            name = row["name"].split("/iterations")[0]
            name += f", {row['threads']}" if name == "overlap" else ""
            if row["run_type"] == "iteration":
                rates[name] = max(rates.get(name, 0), row["items_per_second"])
    return rates


def cell(benchmark: str, rates: list[float]) -> str:
    figures = sorted(r / SERIALISED_RATE if "overlap" in benchmark else 1e6 / r for r in rates)
    return f"{statistics.median(figures):.2f} ({figures[0]:.2f} to {figures[-1]:.2f})"


def table_print(rates: Rates) -> None:
    print("Simulated. Median and range; overlap (by threads) in times the serialised rate,")
    print("submit in microseconds a region.\n")
    print(" " * 16, *(f"{library:>24}" for library in rates["overlap, 8"]))
    for benchmark, row in rates.items():
        print(f"{benchmark:16}", *(f"{cell(benchmark, values):>24}" for values in row.values()))
    print()


def targets_hold(rates: Rates) -> bool:
    def ours(benchmark: str) -> float:
        return statistics.median(rates[benchmark][OFFRAMP])

    def gain(benchmark: str) -> float:
        theirs = (values for library, values in rates[benchmark].items() if library != OFFRAMP)
        return ours(benchmark) / max(statistics.median(values) for values in theirs)

    targets = [
        ("overlap against the serialised rate", ours("overlap, 8") / SERIALISED_RATE, 2.5),
        ("overlap against the faster LLVM", gain("overlap, 8"), 1.0),
        ("submit/resident against the faster LLVM", gain("submit/resident"), 5.0),
        ("submit/copying against the faster LLVM", gain("submit/copying"), 5.0),
    ]
    for name, ratio, least in targets:
        print(f"{name}: {ratio:.2f}, target {least}{'' if ratio >= least else ', MISSED'}")
    return all(ratio >= least for _, ratio, least in targets)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cbench", type=Path, help="the built libcbench.so")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each library takes")
    args = parser.parse_args()
    offramp = dataclasses.replace(gpu.machine_from_environment(), seeds=[0])
    llvm = dataclasses.replace(offramp, libdir=None)
    binaries = {v: build(offramp, v, args.cbench.resolve().parent) for v in toolchain.VERSIONS}
    sides = {OFFRAMP: (offramp, 22)} | {f"LLVM {v}": (llvm, v) for v in toolchain.VERSIONS}
    rates: Rates = defaultdict(lambda: defaultdict(list))
    for _ in range(args.rounds):
        for library, (machine, version) in sides.items():
            for benchmark, rate in measure(machine, version, binaries[version]).items():
                rates[benchmark][library].append(rate)
    table_print(rates)
    return 0 if targets_hold(rates) else 1


if __name__ == "__main__":
    sys.exit(main())
