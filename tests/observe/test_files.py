# SPDX-License-Identifier: Apache-2.0
"""The trace, and the files of both trace and report as threads and processes come and go."""

import collections
import re
import sys

from observed import (
    HERE,
    PLAIN,
    RANKS,
    VERSIONS,
    build,
    build_library,
    equal,
    line_of,
    rows,
    run,
    slices,
    track_names,
)

import tap

BOTH = {"OFFRAMP_TRACE": "t.json", "OFFRAMP_REPORT_JSON": "r.json"}


def at(label):
    return line_of("lifetime.c", label)


def calls(report):
    return dict(rows(report["lines"], "line", "calls"))


def nanoseconds(event):
    start = round(event["ts"] * 1000)
    return start, start + round(event["dur"] * 1000)


def test_trace_of_constructs():
    for version, variable in zip(reversed(VERSIONS), ("OFFRAMP_TRACE", "LIBOMPTARGET_PROFILE")):
        trace = run(build("mappings.c", version), "basic", **{variable: "t.json"}).json("t.json")
        enter, target, _, leave = constructs = slices(trace, "construct")
        kinds = {"enter data": "enter", "target": "target", "update": "update", "exit data": "exit"}
        names = [
            f"{k} {HERE}/mappings.c:{line_of('mappings.c', 'basic_' + v)}" for k, v in kinds.items()
        ]
        equal([event["name"] for event in constructs], names)
        steps, (launch,) = slices(trace, "data"), slices(trace, "launch")
        equal(
            [s["name"] for s in steps], ["allocate", "copy to device", "copy from device", "free"]
        )
        equal(steps[1]["args"], {"device": 0, "bytes": 4096, "variable": "a"})
        assert "_basic_l" in launch["name"]
        for inner, outer in zip([*steps, launch], [enter, enter, leave, leave, target]):
            assert nanoseconds(outer)[0] <= nanoseconds(inner)[0]
            assert nanoseconds(inner)[1] <= nanoseconds(outer)[1]


def test_trace_of_deferred_construct():
    trace = run(build("mappings.c"), "deferred", **BOTH).json("t.json")
    begin, end = slices(trace, "construct")
    equal((begin["ph"], end["ph"], begin["id"]), ("b", "e", end["id"]))
    assert begin["name"].startswith("target nowait ") and begin["ts"] < end["ts"]


def test_any_bytes_in_names():
    result = run(build("mappings.c"), "odd_names", **BOTH)
    file, variable = 'q"b\\%s\t\ufffd\xe9\ufffd\ufffd\ufffd.c', 'm["\U0001f600"]\ufffd\ufffd'
    found = rows(result.json("r.json")["unreleased"], "file", "function", "variable")
    equal(found, [(file, "f\n", variable)])
    equal(slices(result.json("t.json"), "construct")[0]["name"], f"enter data {file}:3")
    equal(slices(result.json("t.json"), "data")[1]["args"]["variable"], variable)


def test_threads_come_and_go():
    result = run(build("lifetime.c"), "waves", **BOTH)
    found = rows(result.json("r.json")["lines"], "calls", "bytes_to_device", "bytes_from_device")
    equal(found, [(2000, 8000, 8000)])
    trace = result.json("t.json")
    tracks = collections.Counter(event["tid"] for event in slices(trace, "construct"))
    equal(list(tracks.values()), [50] * 40)
    equal(set(track_names(trace)), set(tracks))


def test_threads_share_data():
    report = run(build("lifetime.c"), "shared", **BOTH).json("r.json")
    equal((calls(report), report["skipped"], report["unreleased"]), ({at("shared"): 1600}, [], []))


def test_exit_with_threads_running():
    for _ in range(5):
        result = run(build("lifetime.c"), "abandon", **BOTH)
        count = calls(result.json("r.json"))[at("region")]
        assert count >= 200
        equal(len(slices(result.json("t.json"), "construct")), count)


def test_names_outlive_their_library():
    result = run(build("lifetime.c"), "reload", build_library("lifetime.c"), **BOTH)
    report = result.json("r.json")
    equal(calls(report), {at("region"): 1, at("library_enter"): 20, at("library_target"): 20})
    found = rows(report["unreleased"], "variable", "line", "mappings")
    equal(found, [("kept[0:1]", at("library_enter"), 20)])


def test_children_write_their_own():
    result = run(build("lifetime.c"), "children", **BOTH)
    reports = {name: result.json(name) for name in result.files if name.startswith("r.")}
    found = {calls(r)[at("region")]: name.replace(str(r["pid"]), "") for name, r in reports.items()}
    equal(found, {4: "r.json", 3: "r.pid.json", 1: "r.pid.json"})
    equal(len(result.files), 6)
    for name, report in reports.items():
        constructs = slices(result.json("t" + name[1:]), "construct")
        equal([event["pid"] for event in constructs], [report["pid"]] * sum(calls(report).values()))
        equal(report["unreleased"], [])


def test_program_closes_descriptors():
    result = run(build("lifetime.c"), "closer", **BOTH)
    equal(result.files["own"], b"")
    equal(len(slices(result.json("t.json"), "construct")), 2)
    equal(calls(result.json("r.json")), {at("region"): 2})


def test_memory_is_bounded():
    result = run(build("lifetime.c"), "long_run", **BOTH | {"OFFRAMP_TRACE": "/dev/null"})
    equal(calls(result.json("r.json")), {at("region"): 110000})
    assert int(result.stdout[0]) < 2048, f"grew by {result.stdout[0]} KiB"


def test_trace_limit():
    result = run(build("lifetime.c"), "waves", OFFRAMP_TRACE="t.json", OFFRAMP_TRACE_LIMIT="100k")
    equal(result.stderr, "offramp: the trace stops here, at OFFRAMP_TRACE_LIMIT (102400 bytes)\n")
    assert 80000 < len(result.files["t.json"]) < 102410 and slices(result.json("t.json"), "launch")


def test_ranks():
    program = build("lifetime.c")
    for variable in RANKS:
        result = run(
            program, "single", OFFRAMP_REPORT="r", **{"SLURM_PROCID": "9", variable: "3"}, **BOTH
        )
        equal(sorted(result.files), ["r.rank3", "r.rank3.json", "t.rank3.json"])
        equal(result.json("r.rank3.json")["rank"], 3)
        assert b"(rank 3, pid " in result.files["r.rank3"]
    result = run(program, "single", OFFRAMP_REPORT="%r-%p-%%r.JSON", PMI_RANK="0")
    (name,) = result.files
    equal(name, f"0-{result.json(name)['pid']}-%r.JSON")


def test_unwritable_paths():
    program = build("lifetime.c")
    for variable in (
        "OFFRAMP_TRACE",
        "LIBOMPTARGET_PROFILE",
        "OFFRAMP_REPORT",
        "OFFRAMP_REPORT_JSON",
    ):
        text = run(program, "single", LIBOMPTARGET_INFO="1", **{variable: "no/such"}).stderr
        shape = (
            f"offramp: {variable}: cannot write /.*/no/such: No such file or directory\nomptarget"
        )
        assert re.match(shape, text), text
    text = run(program, "waves", OFFRAMP_TRACE="/dev/full").stderr
    equal(text, "offramp: OFFRAMP_TRACE: cannot write /dev/full: No space left on device\n")


def test_off_means_nothing():
    result = run(build("lifetime.c"), "single", OFFRAMP_REPORT="off", OFFRAMP_TRACE="")
    equal((result.stderr, result.files), ("", {}))


# A sanitizer keeps freed memory, and ThreadSanitizer follows neither a fork nor libomp's tasks.
if not PLAIN:
    del test_memory_is_bounded, test_children_write_their_own, test_trace_of_deferred_construct
sys.exit(tap.main(globals(), 2))
