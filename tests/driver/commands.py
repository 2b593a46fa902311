# SPDX-License-Identifier: Apache-2.0
"""For tests in Python that run commands: the build under test, and a strict way to run them."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import programs
import tap
import toolchain

LIBDIR = Path(os.environ.get("OFFRAMP_TEST_LIBDIR", programs.ROOT / "build/packaging")).resolve()
CACHE = Path(os.environ.get("OFFRAMP_TEST_CACHE", programs.ROOT / "build-cache"))


def run(*command: str | Path, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> str:
    """Run with no loader or OpenMP setting but those in `env`. Returns stdout, or fails."""
    base = programs.clean_environment()
    base.pop("LD_LIBRARY_PATH", None)
    words = list(map(str, command))
    result = subprocess.run(
        words,
        env=base | dict(env or {}),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=5 * programs.HANG_SECONDS,
        check=False,
    )
    if result.returncode or "no version information" in result.stderr:
        output = result.stdout[-3000:] + result.stderr[-3000:]
        raise tap.Failure(f"exit status {result.returncode}: {shlex.join(words)}\n{output}")
    return result.stdout


def build(source: Path, version: int = 22, flags: Sequence[str] = ()) -> Path:
    """Compile a program that may include check.h."""
    includes = [f"-I{programs.PROGRAMS}", f"-I{programs.ROOT / 'include'}"]
    return toolchain.build(source, version, ["-O1", *includes, *flags], CACHE)
