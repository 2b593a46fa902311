# SPDX-License-Identifier: Apache-2.0
"""Find the cache lines that one thread writes and another uses, and any lock or system call.

Valgrind's Lackey tool logs every instruction, load and store of probe.c: in the library as it is
shipped, and in libc, liburcu, libomp and the kernels. The two threads' sets of lines are compared,
so the result does not depend on how the threads interleave.
"""

import bisect
import dataclasses
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import measure

LINE_BYTES = 64
VALGRIND = [
    "valgrind",
    "--tool=lackey",
    "--basic-counts=no",
    "--trace-mem=yes",
    "--trace-sched=yes",
    "--trace-syscalls=yes",
    "--vgdb=no",
    "--log-fd=1",
]
INSTRUCTION, LOAD, DATA = ord("I"), ord("L"), ord(" ")
SWITCH = re.compile(rb"SCHED\[(\d+)\]: +acquired lock")
MARK = re.compile(rb"\*\*\d+\*\* (.*)")
SYSTEM_CALL = re.compile(rb"SYSCALL\[\d+,\d+\]\(\d+\) (\w+)")


@dataclass
class Window:
    """What one thread did in its steady state. Lines map to an instruction that used them."""

    steps: int
    instructions: int = 0
    read: dict[int, bytes] = field(default_factory=dict)
    written: dict[int, bytes] = field(default_factory=dict)
    locks: set[str] = field(default_factory=set)
    system_calls: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Finding:
    """The outcome for one pattern."""

    shared: Sequence[str]  # a description of each line
    locks: set[str]
    system_calls: set[str]
    lines_written: int  # by the thread that wrote fewer
    instructions: float  # for each step


class Log:
    """Valgrind runs one thread at a time, and says when it switches."""

    def __init__(self) -> None:
        self.windows: dict[str, list[Window]] = defaultdict(list)
        self.modules: list[tuple[int, str]] = []
        self.lock_names: dict[bytes, str] = {}
        self.open: dict[bytes, Window] = {}
        self.thread = b""

    def read(self, lines: Iterable[bytes]) -> None:
        window, instruction = None, b""
        for line in lines:
            if line[0] not in (INSTRUCTION, DATA):
                self.event(line)
                window = self.open.get(self.thread)
            elif window is None:
                continue
            elif line[0] == INSTRUCTION:
                instruction = line[3 : line.index(b",")]
                window.instructions += 1
                if instruction in self.lock_names:
                    window.locks.add(self.lock_names[instruction])
            else:
                address, size = line[3:].split(b",")
                first = int(address, 16)
                used = window.read if line[1] == LOAD else window.written
                for number in range(first // LINE_BYTES, (first + int(size) - 1) // LINE_BYTES + 1):
                    used[number] = instruction

    def event(self, line: bytes) -> None:
        if match := SWITCH.search(line):
            self.thread = match[1]
        elif match := MARK.match(line):
            self.mark(*match[1].decode().split(" ", 2))
        elif (match := SYSTEM_CALL.match(line)) and self.thread in self.open:
            self.open[self.thread].system_calls.add(match[1].decode())

    def mark(self, kind: str, first: str = "", second: str = "") -> None:
        if kind == "open":
            self.open[self.thread] = Window(int(second))
            self.windows[first].append(self.open[self.thread])
        elif kind == "close":
            del self.open[self.thread]
        elif kind == "module":
            bisect.insort(self.modules, (int(first, 16), second))
        elif kind == "lock":
            self.lock_names[b"%08x" % int(first, 16)] = second


def place(log: Log, instruction: bytes, libdir: Path) -> str:
    """The source position of an instruction in the library, or else the name of its module."""
    address = int(instruction, 16)
    base, path = log.modules[bisect.bisect(log.modules, (address, "")) - 1]
    original = libdir / Path(path).name
    if not original.is_file():
        return f"{Path(path).name or 'the program'}+{address - base:#x}"
    command = ["addr2line", "-fips", "-e", str(original), hex(address - base)]
    return " ".join(subprocess.check_output(command, text=True).split())


def shared_lines(log: Log, one: Window, other: Window, libdir: Path) -> Iterator[str]:
    seen: set[int] = set()
    for writer, user in ((one, other), (other, one)):
        used = user.read | user.written
        for number in sorted((writer.written.keys() & used.keys()) - seen):
            seen.add(number)
            if len(seen) > 8:
                yield f"{number * LINE_BYTES:#x}"
                continue
            yield (
                f"{number * LINE_BYTES:#x} is written by "
                f"{place(log, writer.written[number], libdir)} and "
                f"{'written' if number in user.written else 'read'} by "
                f"{place(log, used[number], libdir)}"
            )


def finding(log: Log, windows: Sequence[Window], libdir: Path) -> Finding:
    one, other = windows
    return Finding(
        list(shared_lines(log, one, other, libdir)),
        one.locks | other.locks,
        one.system_calls | other.system_calls,
        min(len(one.written), len(other.written)),
        (one.instructions + other.instructions) / (one.steps + other.steps),
    )


def libraries_copy(libdir: Path, copy: Path) -> None:
    """Without debugging information, since Debian 12's Valgrind gives up on clang's."""
    for name in ("libofframp.so.0", "libofframp-jemalloc.so"):
        if (libdir / name).exists():
            subprocess.run(["objcopy", "--strip-debug", libdir / name, copy / name], check=True)
    for stub in libdir.glob("libomptarget.so.*.1"):
        shutil.copy(stub, copy)


def probe_run(command: Sequence[str], env: dict[str, str]) -> Log:
    """Through a file: Lackey writes each line by itself, and a pipe would wake us for each."""
    log = Log()
    with tempfile.TemporaryFile() as trace:
        probe = subprocess.run(command, env=env, stdout=trace, stderr=subprocess.PIPE, text=True)
        if probe.returncode:
            raise measure.RunError(f"the probe ends with status {probe.returncode}: {probe.stderr}")
        trace.seek(0)
        log.read(trace)
    return log


def observe(build: Path, side: measure.Side, patterns: Sequence[str]) -> dict[str, Finding]:
    sources = [measure.BENCH / "probe/probe.c", measure.BENCH / "regions/patterns.c"]
    probe = measure.compile_program(build, sources, side.clang)
    with tempfile.TemporaryDirectory() as copy:
        libraries_copy(side.libdir, Path(copy))
        # Idle threads of the team sleep at once, instead of filling the log with their spinning.
        env = dataclasses.replace(side, libdir=Path(copy)).environment() | {"KMP_BLOCKTIME": "0"}
        log = probe_run([*VALGRIND, str(probe), *patterns], env)
    if not any(path.endswith("/libofframp.so.0") for _, path in log.modules):
        raise measure.RunError("the probe did not run on Offramp")
    return {name: finding(log, log.windows[name], side.libdir) for name in patterns}
