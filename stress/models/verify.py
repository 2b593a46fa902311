#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Check the Promela models in this folder with spin. Words on the command line select checks.

A model lists its configurations in its opening comment:
  HOLDS: options           an exhaustive search must find no error
  SOAK: options            the same, for a search so large that only a soak makes it
  FAILS pattern: options   a wrong variant, for which the first error must match the pattern
"""

import functools
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import tap

LINE = re.compile(r"^ \* (HOLDS|SOAK|FAILS (\S+)):(.*)$", re.MULTILINE)


def output_of(command: list[str], folder: str) -> str:
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if run.returncode:
        raise tap.Failure(f"{' '.join(command)}\n{run.stdout}{run.stderr}")
    return run.stdout


def search(model: Path, options: list[str], optimise: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        # Without -o2, spin drops the variables that only name a property.
        output_of(["spin", "-o2", *options, "-a", str(model)], folder)
        output_of(["gcc", optimise, "-w", "-DSAFETY", "-DNOBOUNDCHECK", "pan.c"], folder)
        return output_of(["./a.out", "-n", "-m100000", "-w22"], folder)


def must_hold(model: Path, options: list[str], large: bool) -> None:
    # Optimising the verifier takes longer than a search of a few million states.
    report = search(model, options, "-O1" if large else "-O0")
    if "errors: 0" not in report or re.search("not completed|too small|out of memory", report):
        raise tap.Failure(report)
    states = re.findall(r"(\S+) states, stored", report)[0]
    print(f"# {model.name} {' '.join(options)}: {states} states", flush=True)


def must_fail(model: Path, options: list[str], pattern: str) -> None:
    report = search(model, options, "-O0").replace("invalid end state (at", "deadlock (at")
    if not re.search(rf"^pan:1: (assertion violated )?({pattern}) ", report, re.MULTILINE):
        raise tap.Failure(f"the search did not find {pattern}\n{report}")


def main() -> int:
    checks = {}
    for model in sorted(Path(__file__).resolve().parent.glob("*.pml")):
        for kind, pattern, text in LINE.findall(model.read_text()):
            name, options = f"{model.name}{text}", text.split()
            if pattern:
                checks[name] = functools.partial(must_fail, model, options, pattern)
            elif kind == "HOLDS" or os.environ.get("OFFRAMP_STRESS_SOAK"):
                checks[name] = functools.partial(must_hold, model, options, kind == "SOAK")
    chosen = {name: check for name, check in checks.items() if all(w in name for w in sys.argv[1:])}
    return tap.report(chosen, len(os.sched_getaffinity(0)))


if __name__ == "__main__":
    sys.exit(main())
