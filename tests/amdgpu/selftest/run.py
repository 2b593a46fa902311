#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Show that the stand-in accepts a correct client, and that each of its checks can fire."""

import functools
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

import gpu
import header
import tap

HERE = Path(__file__).resolve().parent
SCENARIO = re.compile(r"^/\* (.*) \*/\nvoid (\w+)\(void\)$", re.MULTILINE)
MACHINE = gpu.machine_from_environment()


def run(client, scenario, settings):
    env = next(gpu.environments(MACHINE, 22)) | settings
    return subprocess.run(
        [client, scenario], env=env, capture_output=True, text=True, timeout=180, check=False
    )


def check_breach(client, scenario, message):
    hang = {"HSA_STANDIN_HANG_MS": "100"} if "deadlock" in message else {}
    for seed in "0", "1":
        settings = {"HSA_STANDIN_GPUS": "gfx942,gfx942", "HSA_STANDIN_SEED": seed} | hang
        result = run(client, scenario, settings)
        said = re.match(f"hsa stand-in: {message}", result.stderr)
        if result.returncode != -signal.SIGABRT or not said:
            raise tap.Failure(f"status {result.returncode}, wanted /{message}/\n{result.stderr}")


def check_behaviour(client, scenario, settings):
    result = run(client, scenario, dict(pair.split("=") for pair in settings.split()))
    if result.returncode or result.stderr:
        raise tap.Failure(f"status {result.returncode}\n{result.stderr}")


def main():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    checks = {}
    for name, check in ("breaches.c", check_breach), ("behaviour.c", check_behaviour):
        program = header.Program(HERE / name, (22,), ["-rdynamic", "-lhsa-runtime64"])
        (client,) = gpu.build(MACHINE, program, 22)
        for comment, scenario in SCENARIO.findall(program.source.read_text()):
            checks[scenario] = functools.partial(check, client, scenario, comment)
    return tap.report(checks, 2)


if __name__ == "__main__":
    sys.exit(main())
