"""The emit device and its tracepoints, from raw ioctls to stock perf script and our report."""
import collections
import csv
import errno
import json
import math
import mmap
import os
import re
import signal
import stat
import struct
import subprocess
import sys
import time

import abi
import pytest
from harness import (PROGRAMS, SHARED, TOP, background, by_name, needs_shared, perf_release,
                     record, recording, report, run, traced, wait_until, weave_json)
from simulator import GRBM

REPLAY = [sys.executable, "-B", TOP / "tests" / "support" / "replay.py"]
BERT = [SHARED / "gpu-traces" / f"mi300-bert-small.{part}.csv" for part in ("api", "kernels")]
EMIT_ONE_OF_EACH = f"""
import os, sys, time
sys.path.insert(0, "{TOP}/tests/support")
import abi
fd = os.open(abi.EMIT_DEVICE, os.O_RDWR)
abi.ioctl(fd, abi.V1_HIP, abi.v1_api(b"hipLaunchKernel", 9, 100, 200, tid=77))
abi.ioctl(fd, abi.V1_HSA, abi.v1_api(b"hsa_init", 10, 110, 120, tid=77, kind=1))
abi.ioctl(fd, abi.V1_DISPATCH, abi.v1_dispatch(9, 3, 300, 450, 4, 5, (6, 7, 8), (1024, 1, 1)))
time.sleep(0.3)
"""


def check_amds_four_tracepoints():
    text = run("perf", "script").stdout
    assert "hip_api: name=hipLaunchKernel kind=5 op=7 corr=9 start=100 end=200 tid=77\n" in text
    assert "hsa_api: name=hsa_init kind=1 op=7 corr=10 start=110 end=120 tid=77\n" in text
    assert ("kernel_dispatch: dispatch=9 corr=9 kernel=3 start=300 end=450 agent=4 queue=5 "
            "grid=6,7,8 wg_size=1049600 wg=1024,1,1") in text
    assert re.search(r"counter_sample: id=35 name=grbm_count value=\d+ delta=[1-9]\d* ts=\d+", text)
    shown = run("perf", "report", "--stdio", "--sort", "cpu").stdout
    assert re.search(rf"# Samples: [1-9]\d*\w? +of event '{GRBM}'", shown)


@pytest.mark.kernel_dependent
def test_amds_command(provider):
    subprocess.run(["perf", "record", "-e", GRBM, "-e", "amdgpu_pmu:*", "-c", "1000000", "-a", "--",
                    sys.executable, "-Bc", EMIT_ONE_OF_EACH], check=True)
    check_amds_four_tracepoints()


@pytest.mark.kernel_dependent
def test_amds_command_bare_and_ended_by_ctrl_c(provider):
    with background("perf", "record", "-e", GRBM, "-e", "amdgpu_pmu:*") as perf:
        wait_until(lambda: os.path.exists("perf.data") and os.path.getsize("perf.data") > 0)
        # perf enables its events some time after it opens the file.
        for _ in range(3):
            time.sleep(2)
            run(sys.executable, "-Bc", EMIT_ONE_OF_EACH)
        perf.send_signal(signal.SIGINT)
        perf.wait()
    check_amds_four_tracepoints()


@pytest.mark.kernel_dependent
def test_amds_fields_come_first_in_amds_order():
    api = "kind operation correlation_id start_ts end_ts thread_id operation_name"
    for event, fields in {
        "counter_sample": "counter_id counter_name value delta timestamp_ns",
        "kernel_dispatch": "dispatch_id correlation_id kernel_id start_ts end_ts agent_id queue_id "
                           "grid_x grid_y grid_z workgroup_size",
        "hip_api": api, "hsa_api": api,
    }.items():
        with open(f"/sys/kernel/tracing/events/amdgpu_pmu/{event}/format") as file:
            found = re.findall(r"field:.* (?!common_)(\w+);", file.read())
        assert found[:len(fields.split())] == fields.split() and found[-1] == "emit_ts"


@needs_shared
@pytest.mark.parametrize("flags", [[], ["--v1"]])
def test_mi300_trace_replays(flags):
    record("-e", "amdgpu_pmu:*", "--", *REPLAY, *flags, *BERT)
    result = report()
    [gpu] = result["devices"]
    assert (gpu["dispatches"], gpu["busy_ns"], gpu["span_ns"]) == (60, 388_344, 3_495_976)
    assert gpu["idle_ns"] == 3_495_976 - 388_344
    assert (result["uncorrelated"], result["losses"], result["warnings"]) == (0, [], [])
    assert sum(api["count"] for api in result["apis"]) == 161

    expected = collections.Counter()
    with open(BERT[1], newline="") as file:
        for row in csv.DictReader(file):
            expected[row["name"]] += int(row["end_ns"]) - int(row["start_ns"])
    assert len(expected) == 11
    if flags:
        expected = {f"kernel {n}": expected[name] for n, name in enumerate(sorted(expected), 1)}
    assert {kernel["name"]: kernel["total_ns"] for kernel in result["kernels"]} == expected
    assert max(map(len, run("perf-weave", "report").stdout.splitlines())) <= 120


def test_bad_requests_get_the_right_errno(device):
    call = abi.v1_api(b"x", 1, 1, 2)
    with recording("-a", "-e", "amdgpu_pmu:*"):
        assert abi.batch(device, abi.V1_BATCH, abi.HIP, []) == 0
        assert abi.batch(device, abi.V1_BATCH, 3, [call]) == errno.EINVAL
        assert abi.batch(device, abi.V1_BATCH, abi.HIP, [call] * 4097) == errno.EINVAL
        assert abi.batch(device, abi.EMIT, 18, [call]) == errno.EINVAL
        assert abi.ioctl(device, 0x40044707, bytes(4)) == errno.ENOTTY
        for request in (abi.V1_DISPATCH, abi.V1_HIP, abi.V1_BATCH, abi.V1_VERSION, abi.EMIT):
            assert abi.ioctl(device, request, 8) == errno.EFAULT
        assert abi.ioctl(device, abi.EMIT, struct.pack("IIQ", abi.HIP, 1, 8)) == errno.EFAULT
        for offset, total in [(0, 2), (9, 8), (0, 65537), (2**32 - 1, 8)]:
            chunk = abi.name_chunk(1, offset, total, b"abc")
            assert abi.batch(device, abi.EMIT, abi.NAME, [chunk]) == errno.EINVAL
        assert abi.ioctl(device, abi.V1_HIP, abi.v1_api(b"\x1b" + b"A" * 63, 1, 1, 2)) == 0
    assert [call["name"] for call in traced("hip_api")] == ["?" + "A" * 62]


@pytest.mark.kernel_dependent
def test_programs_see_who_listens(device):
    with mmap.mmap(device, 8, prot=mmap.PROT_READ) as page:
        assert abi.read_u32(device, abi.V1_ENABLED) == 0
        with recording("-a", "-e", "amdgpu_pmu:hip_api,weave:user_mark"):
            assert abi.read_u32(device, abi.V1_ENABLED) == 4
            assert struct.unpack_from("I", page) == (1 << abi.HIP | 1 << abi.MARK,)
        assert struct.unpack_from("I", page) == (0,)
    with pytest.raises(PermissionError):
        mmap.mmap(device, 8)


def test_emitting_needs_only_access_to_the_device():
    assert stat.S_IMODE(os.stat(abi.EMIT_DEVICE).st_mode) == 0o660
    emit = f"import os; os.setgroups({{}}); os.setgid(65534); os.setuid(65534)\n{EMIT_ONE_OF_EACH}"
    emit = f"import sys; sys.path.insert(0, '{TOP}/tests/support'); import abi\n{emit}"
    with recording("-a", "-e", "amdgpu_pmu:hip_api"):
        assert "PermissionError" in run(sys.executable, "-Bc", emit.format([]), status=1).stderr
        run(sys.executable, "-Bc", emit.format([os.stat(abi.EMIT_DEVICE).st_gid]))
    assert len(traced("hip_api")) == 1


@pytest.mark.kernel_dependent
def test_times_leave_the_emitters_time_namespace():
    record("-e", "weave:user_mark", "--",
           "unshare", "--time", "--boottime", "5000", "--fork", PROGRAMS / "user-api")
    times = [int(mark["ts"]) for mark in traced("user_mark")]
    assert len(times) == 2 and all(0 < abi.now() - time < 600 * 10**9 for time in times)


@pytest.mark.kernel_dependent
def test_overload_is_accounted_for_by_stream(device):
    emitted = {"amdgpu_pmu:kernel_dispatch": 3000, "amdgpu_pmu:hip_api": 4000,
               "amdgpu_pmu:hsa_api": 500}
    with recording("-a", "-m", "1", "-e", "amdgpu_pmu:*") as perf:
        perf.send_signal(signal.SIGSTOP)
        for stream, name, item in [
                (abi.DISPATCH, "kernel_dispatch", abi.v1_dispatch(1, 1, 5, 6)),
                (abi.HIP, "hip_api", abi.v1_api(b"hip", 1, 1, 2)),
                (abi.HSA, "hsa_api", abi.v1_api(b"hsa", 2, 1, 2))]:
            records = [item] * emitted[f"amdgpu_pmu:{name}"]
            assert abi.batch(device, abi.V1_BATCH, stream, records) == 0
        perf.send_signal(signal.SIGCONT)
        counts_each_events_losses = perf_release() >= (6, 0)
        if not counts_each_events_losses:
            # An older kernel reports a ring's losses as a whole, with the next record that fits.
            for cpu in sorted(cpus := os.sched_getaffinity(0)):
                time.sleep(1)
                os.sched_setaffinity(0, {cpu})
                assert abi.ioctl(device, abi.V1_HSA, abi.v1_api(b"hsa", 2, 1, 2)) == 0
                emitted["amdgpu_pmu:hsa_api"] += 1
            os.sched_setaffinity(0, cpus)
    result = report()
    lost = {loss["stream"]: loss["count"] for loss in result["losses"] if "ring" in loss["cause"]}
    events = by_name(result["events"])
    if counts_each_events_losses:
        assert all(lost[name] > 0 for name in emitted)
        assert {name: events[name]["samples"] + lost[name] for name in emitted} == emitted
    else:
        kept = sum(events[name]["samples"] for name in emitted)
        assert kept + lost["any event"] == sum(emitted.values())
    assert weave_json("info")["lost"] == sum(lost.values())
    assert any("-m" in warning for warning in result["warnings"])


@pytest.mark.kernel_dependent
def test_global_frequency_gets_a_warning():
    record("-F", "99", "-e", "cpu-clock", "-e", "amdgpu_pmu:*", "--",
           sys.executable, "-Bc", EMIT_ONE_OF_EACH)
    for verb in ("report", "info"):
        warning = run("perf-weave", verb).stderr
        assert "-F 99" in warning and "cpu-clock/freq=99/" in warning


def test_long_name_survives_attaching_to_a_running_program():
    arguments = [f"type{n:036}" for n in range(400)]
    mangled = "_Z4gemmI" + "".join(f"40{argument}" for argument in arguments) + "Evv.kd"
    assert len(mangled) > 16384
    with background(PROGRAMS / "long-name", mangled, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        # A first listener, so that the second one's arrival goes unnoticed.
        with recording("-a", "-e", "amdgpu_pmu:*", "-o", "first.data"):
            record("-e", "amdgpu_pmu:*", "-p", program.pid, "--", "sleep", "3")
    [kernel] = report()["kernels"]
    assert kernel["name"] == f"void gemm<{', '.join(arguments)}>()"
    assert "gemm<...>" in run("perf-weave", "report").stdout
    sent = [chunk for chunk in traced("kernel_name") if chunk["offset"] == "0"]
    assert len(sent) <= weave_json("info")["duration_ns"] / 1e9 + 1


def test_python_module_emits_and_reads(provider):
    script = (f"import sys; sys.path.append('{TOP}/build/python'); import perf_weave, time\n"
              "with perf_weave.range('step'): time.sleep(0.05)\n" + EMIT_ONE_OF_EACH)
    record("-a", "-e", GRBM, "-e", "amdgpu_pmu:*", "-e", "weave:*", sys.executable, "-Bc", script)
    # A child reads it. Importing perf_weave here would keep the module in use until we exit.
    spans, kernels, counters = json.loads(run(sys.executable, "-Bc", f"""
import json, sys; sys.path.append('{TOP}/build/python'); import perf_weave
recorded = perf_weave.open()
print(json.dumps([{{key: list(column) for key, column in table.items()}}
                  for table in (recorded.spans(), recorded.dispatches(), recorded.counters())]))
""").stdout)
    assert spans["name"] == ["hipLaunchKernel", "hsa_init", "step"]
    assert spans["end_ns"][2] - spans["start_ns"][2] >= 50e6
    assert (kernels["name"], kernels["start_ns"][0], kernels["end_ns"][0]) == (
        ["kernel 3"], 300, 450)
    assert sum(value for value in counters["value"] if not math.isnan(value)) == sum(
        int(reading["delta"]) for reading in traced("counter_sample"))


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_weave_h(flags):
    assert run(PROGRAMS / "user-api").stdout == "recording=0\n"
    assert record("-e", "weave:*", *flags, "--", PROGRAMS / "user-api").stdout == "recording=1\n"
    result = report()
    ranges, counters = by_name(result["ranges"]), by_name(result["counters"])
    assert {name: ranges[name]["count"] for name in ranges} == {"outer": 1, "step": 5}
    assert 100e6 <= ranges["step"]["total_ns"] <= ranges["outer"]["total_ns"]
    assert set(by_name(result["marks"])) == {"child without descriptors", "esc?[31m"}
    assert (counters["images"]["total"], counters["images"]["unit"]) == (160, "images")
    assert (counters["loss"]["total"], counters["loss"]["max"]) == (None, 0.5)
    assert {(loss["stream"], loss["count"]) for loss in result["losses"]} == {
        ("loss", 1), ("ranges", 1)}
