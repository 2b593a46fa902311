# SPDX-License-Identifier: Apache-2.0
"""Run checks and report them in the Test Anything Protocol, which Meson reads."""

import sys
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor


class Failure(Exception):
    """A check has failed, and the message says all that there is to say."""


def outcome(check: Callable[[], object]) -> str | None:
    try:
        check()
    except Failure as failure:
        return str(failure)
    except Exception:  # noqa: BLE001 - one broken check must not hide the others
        return traceback.format_exc()
    return None


def report(checks: Mapping[str, Callable[[], object]], jobs: int = 1) -> int:
    """A check fails by raising. Returns an exit status; having no checks is a failure."""
    print(f"1..{len(checks)}", flush=True)
    failed = 0
    with ThreadPoolExecutor(jobs) as pool:
        for number, (name, why) in enumerate(zip(checks, pool.map(outcome, checks.values())), 1):
            print(f"{'ok' if why is None else 'not ok'} {number} - {name}", flush=True)
            if why is not None:
                failed += 1
                print(f"--- {name}\n{why.rstrip()}", file=sys.stderr, flush=True)
    print(f"# {len(checks) - failed} of {len(checks)} passed")
    return int(failed > 0 or not checks)


def main(namespace: Mapping[str, Callable[[], object]], jobs: int = 1) -> int:
    """Run a module's test_* functions, or those that the command line names in part."""
    words = sys.argv[1:] or [""]
    tests = {
        name.removeprefix("test_"): function
        for name, function in namespace.items()
        if name.startswith("test_") and any(word in name for word in words)
    }
    return report(tests, jobs)
