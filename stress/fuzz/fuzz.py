#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Run the fuzzers on the command line, briefly or for the length of a soak."""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import tap

JOBS = len(os.sched_getaffinity(0))
SECONDS = 10
SEED_SOURCE = """
const char k_kernel_environment[48] = { 1, 1, 2 };
extern void imported(int *) __attribute__((weak));
KERNEL void k(int *a, int b) { a[b] = b; BODY; }
"""
# Random bytes would seldom get past an ELF header, so these start from a real image.
SEED_FLAGS = {
    "fuzz-host_image": [
        *("-DKERNEL=", "-DBODY=imported(a)", "-fPIC", "-shared", "-nostdlib", "-Wl,-init=k"),
        "-Wl,-z,noseparate-code,-z,norelro",
    ],
    "fuzz-amdgpu_image": [
        *("-DKERNEL=__attribute__((amdgpu_kernel))", "-DBODY=", "-fvisibility=protected"),
        *("--target=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-nogpulib"),
    ],
}
# Leaks are looked for once, at the end: blocks that await a grace period would prompt it each run.
OPTIONS = [
    "-detect_leaks=0",
    "-timeout=30",
    "-len_control=0",
    "-print_funcs=0",
    "-malloc_limit_mb=2147483647",
]
# An absurd size must come back as a failed allocation, as it does without a sanitizer.
ENVIRONMENT = {
    "ASAN_OPTIONS": "allocator_may_return_null=1 max_allocation_size_mb=256",
    "UBSAN_OPTIONS": "halt_on_error=1 print_stacktrace=1",
}


def fuzz(program: Path, seed: str, seconds: int) -> None:
    with tempfile.TemporaryDirectory() as corpus:
        if flags := SEED_FLAGS.get(program.name):
            command = ["clang-22", "-O1", *flags, "-xc", "-", "-o", f"{corpus}/image"]
            subprocess.run(command, input=SEED_SOURCE, text=True, check=True)
        options = [f"-seed={seed}", f"-max_total_time={seconds}", f"-artifact_prefix={program}-"]
        run = subprocess.run(
            [program, *OPTIONS, *options, corpus],
            env=os.environ | ENVIRONMENT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
    lines = [line for line in run.stdout.splitlines() if not line.startswith("#") or "DONE" in line]
    if run.returncode:
        raise tap.Failure("\n".join([*lines[-80:], f"with OFFRAMP_STRESS_SEED={seed}"]))
    print(f"# {program.name}:", *(line for line in lines if "DONE" in line), flush=True)


def main() -> int:
    programs = [Path(word).resolve() for word in sys.argv[1:]]
    seed = os.environ.get("OFFRAMP_STRESS_SEED") or "1"
    soak = 60 * float(os.environ.get("OFFRAMP_STRESS_SOAK") or 0)
    seconds = max(SECONDS, int(soak * min(1, JOBS / len(programs))))
    return tap.report({p.name: functools.partial(fuzz, p, seed, seconds) for p in programs}, JOBS)


if __name__ == "__main__":
    sys.exit(main())
