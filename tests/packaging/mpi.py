# SPDX-License-Identifier: Apache-2.0
"""Two MPI ranks exchange halos through use_device_ptr, each with its own report and trace."""

import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

import programs
import tap
from commands import LIBDIR, build, run

# Both ranks are on this machine, and need no network.
MPIRUN = ["mpirun.mpich", "-launcher", "fork", "-hosts", "127.0.0.1", "-iface", "lo", "-n", "2"]
SHARED_MEMORY_ONLY = {"UCX_TLS": "self,sm"}


def test_halo_exchange_under_offramp_run():
    mpi = shlex.split(run("pkg-config", "--cflags", "mpich"))
    halo = build(programs.ROOT / "examples/halo.c", 22, ["-g", *mpi, "-lmpich", "-lm"])
    offramp = [LIBDIR.parent / "src/cli/offramp", "run"]
    offramp += ["--report-json", "report.json", "--trace", "trace.json"]
    with tempfile.TemporaryDirectory() as scratch:
        output = run(*MPIRUN, *offramp, "--", halo, env=SHARED_MEMORY_ONLY, cwd=Path(scratch))
        files = {name: json.loads(Path(scratch, name).read_text()) for name in os.listdir(scratch)}
    assert len(files) == 4, files.keys()
    for rank in range(2):
        assert f"rank {rank} on device {rank} of 4: right" in output, output
        report = files[f"report.rank{rank}.json"]
        assert report["rank"] == rank and not report["unreleased"]
        assert "halo.c" in json.dumps(report["lines"])
        assert len(files[f"trace.rank{rank}.json"]["traceEvents"]) >= 200


if __name__ == "__main__":
    sys.exit(tap.main(globals()))
