"""Reads recordings through the perf_weave module, and compares them with other tools' readings."""
import collections
import json
import os
from pathlib import Path

import kineto
import numpy
import pandas
import perf_weave
import pytest
from harness import PROGRAMS, SHARED, TOP, needs_perf, needs_shared, record, run, weave_record
from pythons import on_each_python, python
from tables import values

WITH_MODULE = dict(os.environ, PYTHONPATH=str(TOP / "build" / "python"))


def published_tracepoints():
    """Returns the events of tracepoints-perf.data as the tool that came with it decodes them."""
    text = (SHARED / "perf" / "tracepoints-perf.decoded.json").read_text("utf-8-sig", "replace")
    [events] = json.loads("{" + text + "}", strict=False).values()
    return events


@needs_shared
def test_sched_switch_fields_agree_with_the_published_decoding():
    recording = perf_weave.open(SHARED / "perf" / "tracepoints-perf.data")
    frame = pandas.DataFrame(recording.samples("sched:sched_switch"))
    assert [(r.cpu, r.pid % 2**32, r.tid % 2**32, r.trace_prev_comm, r.trace_prev_pid,
             r.trace_prev_prio, r.trace_prev_state, r.trace_next_comm, r.trace_next_pid,
             r.trace_next_prio)
            for r in frame.itertuples()] == [
        (e["meta"]["cpu"], e["meta"]["pid"], e["meta"]["tid"], e["prev_comm"],
         int(e["prev_pid"], 16), e["prev_prio"], e["prev_state"], e["next_comm"],
         int(e["next_pid"], 16), e["next_prio"])
        for e in sorted(published_tracepoints(), key=lambda e: e["meta"]["time"])
        if e["n"] == "sched:sched_switch"]


@needs_shared
def test_user_event_fields_agree_with_the_published_decoding():
    recording = perf_weave.open(SHARED / "perf" / "tracepoints-perf.data")
    keys = ["id", "version", "level", "opcode", "tag"]
    ours = collections.Counter()
    for name in set(recording.samples()["event"]) - {"sched:sched_switch"}:
        columns = recording.samples(name)
        ours.update(zip(columns["tid"], *(columns[f"trace_{key}"] for key in keys)))
    assert ours and ours == collections.Counter(
        (e["meta"]["tid"], *(int(str(e["meta"].get(key, 0)), 0) for key in keys))
        for e in published_tracepoints() if e["n"] != "sched:sched_switch")


@needs_shared
def test_columns_are_buffers_and_addresses_resolve():
    iomem = SHARED / "mem" / "as-cxl.iomem"
    recording = perf_weave.open(SHARED / "mem" / "pmem-guest.data", iomem=iomem)
    columns = recording.samples()
    addresses = numpy.asarray(columns["phys_addr"])
    assert addresses.dtype == numpy.uint64 and not addresses.flags.owndata
    assert "weight" not in columns and len(recording.dispatches()["name"]) == 0
    assert collections.Counter(map(recording.resolve, addresses)) == {
        "CXL Memory": 3000, "System RAM": 1023, "N/A": 2}
    assert perf_weave.MemoryMap(iomem).resolve(0x40000000) == "CXL Memory"
    with pytest.raises(perf_weave.Error, match="another host"):
        perf_weave.open(SHARED / "mem" / "pmem-guest.data").resolve(1)
    with pytest.raises(perf_weave.Error, match="no event named"):
        recording.samples("cycles")
    with pytest.raises(OverflowError):
        recording.resolve(-1)


def test_released_methods_keep_their_columns_types_and_values():
    whole_name = "aten::mm, seq = 7"
    recording = perf_weave.open(kineto.write("trace.json", [
        *kineto.launched("second", 2, 30, 40, 5), *kineto.launched("first", 1, 10, 20, 5),
        kineto.span("user_annotation", whole_name, 25, 10)]))

    def described(table):
        return [(name, getattr(column, "format", "text"), list(column))
                for name, column in table.items()]

    kernels = recording.dispatches()
    assert described(kernels) == [
        ("name", "text", ["first", "second"]), ("device", "text", [kernels["device"][0]] * 2),
        ("queue", "l", [7, 7]), ("pid", "l", [10, 10]), ("start_ns", "l", [20_000, 40_000]),
        ("end_ns", "l", [25_000, 45_000]), ("correlation_id", "L", [1, 2])]
    assert described(recording.spans()) == [
        ("kind", "text", ["api", "range", "api"]),
        ("name", "text", ["cudaLaunchKernel", whole_name, "cudaLaunchKernel"]),
        ("pid", "l", [10] * 3), ("tid", "l", [10] * 3), ("start_ns", "l", [10_000, 25_000, 30_000]),
        ("end_ns", "l", [12_000, 35_000, 32_000]), ("correlation_id", "L", [1, 0, 2])]
    assert described(recording.counters()) == [
        *((name, "text", []) for name in ("name", "instance", "unit", "kind")),
        ("time_ns", "l", []), ("value", "d", []), ("simulated", "l", [])]


@on_each_python
def test_one_build_reads_a_trace_in_each_python(version):
    kineto.write("trace.json", kineto.launched("gemm", 1, 10, 20, 5))
    done = run(python(version), "-c", """
import perf_weave
recording = perf_weave.open("trace.json")
kernels = recording.dispatches()
print(kernels["name"], list(kernels["end_ns"]), recording.table("kernels").__arrow_c_stream__())
""", env=WITH_MODULE)
    assert done.stdout.startswith("""['gemm'] [25000] <capsule object "arrow_array_stream" """)


@on_each_python
def test_a_decorated_function_is_a_range_for_as_long_as_it_runs(version):
    weave_record("--no-cpu", "--", python(version), TOP / "tests/programs/python_decorated.py",
                 env=WITH_MODULE)
    ranges = values("SELECT name, duration_ns FROM ranges ORDER BY start_ns", "perf.data")
    naps = [("function", 2), ("function", 1), ("Model.forward", 1), ("static", 1),
            ("Model.save", 1), ("generator", 1), ("coroutine", 1), ("coroutine", 4),
            ("asynchronous generator", 1)]
    assert [name for name, _ in ranges] == [name for name, _ in naps]
    assert all(ns >= count * 49e6 for (_, ns), (_, count) in zip(ranges, naps))
    assert ranges[6][1] < ranges[7][1]


def test_errors_are_exceptions():
    Path("text").write_text("not a recording at all")
    with pytest.raises(perf_weave.Error, match="No such file"):
        perf_weave.open()
    with pytest.raises(perf_weave.Error, match="not a perf.data"):
        perf_weave.open("text")
    with pytest.raises(perf_weave.Error, match="line 1"):
        perf_weave.MemoryMap("text")
    with pytest.raises(TypeError):
        perf_weave.range(7)
    with pytest.raises(TypeError, match="decorates functions"):
        perf_weave.range("name")(7)
    with pytest.raises(KeyError), perf_weave.range("lets exceptions through"):
        raise KeyError


@needs_perf
@pytest.mark.usefixtures("our_perf_core")
def test_inside_perf_script_it_sees_the_samples_that_perf_does():
    record("-e", "minor-faults", "-c", "1", "-d", "--phys-data", PROGRAMS / "touch-pages", 500)
    Path("script.py").write_text("""
import os, sys
sys.path.append(os.environ["PERF_EXEC_PATH"] + "/scripts/python/Perf-Trace-Util/lib/Perf/Trace")
import perf_weave
keys = ["pid", "ip", "addr", "phys_addr", "period"]
seen = []
def process_event(event):
    seen.append((event["sample"]["time"], *(event["sample"][key] for key in keys)))
def trace_end():
    columns = perf_weave.open().samples()
    print(len(seen) > 500, seen == list(zip(columns["time_ns"], *(columns[key] for key in keys))))
""")
    assert run("perf", "script", "-s", "script.py").stdout == "True True\n"
