# SPDX-License-Identifier: Apache-2.0
"""Two threads on private data share no written cache line, take no lock and make no system call."""

import dataclasses
import functools
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import measure
import sharing

import tap

BUILD = Path(os.environ["OFFRAMP_TEST_BUILD"])
# After each colon, the steps of warm-up. Past 128 regions, resident entries lend their counts
# (table/loans.h), and then even data that the threads share has no line that they write.
PRIVATE = ("resident:2", "churn:2", "lookup:2", "update:2", "mapper:2", "data:2")
PRIVATE_ON_LOAN = ("resident:140", "shared:140")


def private(found: sharing.Finding) -> None:
    assert found.lines_written > 0, "the log shows no store"
    faults = [*found.shared, *sorted(found.locks), *sorted(found.system_calls)]
    if faults:
        raise tap.Failure("\n".join(faults))


def only_the_count(found: sharing.Finding) -> None:
    assert len(found.shared) == 1 and "state.h" in found.shared[0], found
    assert not found.locks and not found.system_calls, found


def the_count_at_least(found: sharing.Finding) -> None:
    assert any("state.h" in line for line in found.shared), found


def finds(
    found: sharing.Finding,
    shared: int = 0,
    locks: Sequence[str] = (),
    system_calls: Sequence[str] = (),
) -> None:
    seen = (len(found.shared), found.locks, found.system_calls)
    assert seen == (shared, set(locks), set(system_calls)), found


CHECKS: dict[str, Callable[[sharing.Finding], None]] = {
    **dict.fromkeys(PRIVATE + PRIVATE_ON_LOAN, private),
    "shared:2": only_the_count,
    "handoff:2": the_count_at_least,
    "control_false_sharing:2": functools.partial(finds, shared=1),
    "control_mutex:2": functools.partial(finds, locks=["pthread_mutex_lock"]),
    "control_system_call:2": functools.partial(finds, system_calls=["sys_getpid"]),
}


@functools.cache
def findings(side: measure.Side) -> dict[str, sharing.Finding]:
    return sharing.observe(BUILD, side, list(CHECKS))


def check(side: measure.Side, pattern: str) -> None:
    found = findings(side)[pattern]
    if CHECKS[pattern] is private:
        sys.stderr.write(f"{pattern}: {found.instructions:.0f} instructions a step\n")
    CHECKS[pattern](found)


def main() -> int:
    ours = [side for side in measure.sides(BUILD).values() if side.name not in measure.PEERS]
    sides = [dataclasses.replace(side, clang=int(sys.argv[1])) for side in ours]
    return tap.report(
        {
            f"{pattern} ({side.name})": functools.partial(check, side, pattern)
            for side in sides
            for pattern in CHECKS
        }
    )


if __name__ == "__main__":
    sys.exit(main())
