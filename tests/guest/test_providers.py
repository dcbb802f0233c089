"""Providers that die, stall or send nonsense, and what may not be opened."""
import contextlib
import errno
import os
import select
import subprocess
import time
from pathlib import Path

import abi
import pytest
from harness import background, recording, report, run, script_lines, traced, wait_until
from simulator import GRBM, PMU, rate, serving

SECOND = 10**9
KPROBES = Path("/sys/kernel/tracing/kprobe_events")
COUNTERS = [abi.counter_decl(1, b"bytes", unit=b"B"),
            abi.counter_decl(2, b"power", gauge=True, exponent=-3, unit=b"W"),
            abi.counter_decl(3, b"left", block=1), abi.counter_decl(4, b"right", block=1)]


@contextlib.contextmanager
def planted(**options):
    with abi.provider_device() as fd:
        assert abi.declare(fd, b"weave_test", COUNTERS, slots=b"\0\1", **options) == 0
        yield fd


def refusal(pmu, *arguments, **options):
    with pytest.raises(OSError) as error, abi.PerfEvent(pmu, *arguments, **options):
        pass
    return error.value.errno


def is_off_the_pmu(event):
    _, enabled, running = event.read()
    return enabled > running


@pytest.mark.kernel_dependent
def test_killed_provider_leaves_a_gap_and_restarts_without_a_jump():
    with serving() as first, recording("-a", "-e", GRBM, "-e", "amdgpu_pmu:*"):
        time.sleep(1)
        first.kill()
        time.sleep(1)
        with serving():
            time.sleep(1)
    readings = [r for r in traced("counter_sample") if r["instance"] == "gpu0"]
    values = [int(reading["value"]) for reading in readings]
    assert values == sorted(values) and max(int(r["delta"]) for r in readings) < 0.5 * SECOND
    assert {gap["cause"] for gap in traced("counter_gap")} == {"exited"}

    result = report()
    counter = result["counters"][0]
    assert counter["gaps"][0]["end_ns"] - counter["gaps"][0]["start_ns"] > SECOND
    assert counter["gaps"][1]["end_ns"] is None
    assert counter["max"] == pytest.approx(rate(0) * SECOND, rel=0.001)
    assert {"stream": "amdgpu_pmu/grbm_count/ gpu0", "cause": "gap: the provider exited",
            "count": 2} in result["losses"]
    sampled = next(event["period"] for event in result["events"] if event["name"] == GRBM)
    assert sampled == pytest.approx(sum(c["total"] for c in result["counters"]), rel=0.1)


@pytest.mark.kernel_dependent
def test_perf_stat_marks_the_gap():
    def next_count(wanted):
        counts = (stat.stderr.readline().split(";")[1] for _ in range(20))
        return next(filter(wanted, counts), None)

    with serving() as first, background("perf", "stat", "-x;", "-I", "300", "-a", "-e", GRBM,
                                        stderr=subprocess.PIPE) as stat:
        assert next_count(str.isdigit)
        first.kill()
        assert next_count("<not counted>".__eq__)
        with serving():
            assert next_count(lambda count: count.isdigit() and int(count) > 0)


@pytest.mark.kernel_dependent
def test_open_is_refused_with_the_right_errno(provider):
    assert refusal("amdgpu_pmu", 0) == errno.EINVAL
    assert refusal("amdgpu_pmu", 0x25) == errno.EINVAL
    assert refusal("amdgpu_pmu", 0x23 | 1 << 32) == errno.EINVAL
    assert refusal("amdgpu_pmu", 0x23, config1=1 << 8) == errno.EINVAL
    assert refusal("amdgpu_pmu", 0x1e, config1=4 << 8) == errno.EINVAL
    assert refusal("amdgpu_pmu", 0x1e, config1=1 << 63) == errno.EINVAL
    assert refusal("amdgpu_pmu", 0x23, config2=4) == errno.EINVAL
    assert refusal("amdgpu_pmu", 0x23, pid=0, cpu=-1) == errno.EINVAL
    assert refusal("amdgpu_pmu", 0x23, flags=1 << 5) == errno.EINVAL  # exclude_kernel
    provider.kill()
    provider.wait()
    assert refusal("amdgpu_pmu", 0x23) == errno.ENODEV
    with serving("--gpus", 1):
        assert refusal("amdgpu_pmu", 0x23, cpu=1) == errno.ENODEV


@pytest.mark.kernel_dependent
def test_rmmod_is_refused_while_an_event_is_open(provider):
    with abi.PerfEvent("amdgpu_pmu", 0x23):
        provider.kill()
        provider.wait()
        assert "in use" in run("rmmod", "weave_pmu", status=1).stderr
    wait_until(lambda: run("rmmod", "weave_pmu", status=None).returncode == 0)
    try:
        assert not PMU.exists()
        assert "modprobe" in run("perf-weave", "serve", "--simulate", status=1).stderr
    finally:
        run("insmod", os.environ["WEAVE_MODULE"])


def test_providing_needs_cap_sys_admin():
    done = run("setpriv", "--bounding-set=-sys_admin", "perf-weave", "serve", "--simulate",
               status=1)
    assert "CAP_SYS_ADMIN" in done.stderr


def test_first_reading_is_the_baseline_and_a_reset_is_no_jump():
    with planted() as fd:
        assert abi.wanted(fd) == [] and not select.select([fd], [], [], 0)[0]
        with abi.PerfEvent("weave_test", 1) as event:
            assert select.select([fd], [], [], 0)[0] and abi.wanted(fd) == [(1, 0, 1)]
            for step, value in enumerate([1000, 1250, 7, 10], 1):
                assert abi.push(fd, 1, value, step * SECOND) == 0
            assert event.read()[0] == 253


def test_gauge_is_a_level_in_the_trace_and_an_integral_as_a_count():
    with planted() as fd, recording("-a", "-e", "weave:*"), abi.PerfEvent("weave_test", 2) as event:
        for at, milliwatts in [(SECOND, 100_000), (3 * SECOND, 200_000), (4 * SECOND, 50_000)]:
            abi.push(fd, 2, milliwatts, at)
        assert event.read()[0] == 450_000
    events = Path("/sys/bus/event_source/devices/weave_test/events")
    assert (events / "power.unit").read_text() == "W*s\n"
    assert float((events / "power.scale").read_text()) == 0.001
    result = report()
    [power] = result["counters"]
    assert [power[key] for key in ("kind", "unit", "total", "mean", "max")] == [
        "gauge", "W", None, 150, 200]
    assert not result["simulated"]


@pytest.mark.parametrize("cause", ["failed", "silent"])
@pytest.mark.kernel_dependent
def test_missing_readings_are_a_gap(cause):
    with recording("-a", "-e", "weave:pmu_gap"), \
            planted(timeout_ms=2000 if cause == "silent" else 60000) as fd, \
            abi.PerfEvent("weave_test", 1) as event:
        abi.push(fd, 1, 5, SECOND)
        if cause == "failed":
            abi.push(fd, 1, 0, 2 * SECOND, flags=1)
        wait_until(lambda: is_off_the_pmu(event))
        abi.push(fd, 1, 1000, 3 * SECOND)
        running = event.read()[2]
        wait_until(lambda: event.read()[2] > running)
        abi.push(fd, 1, 1001, 4 * SECOND)
        assert event.read()[0] == 1
    assert traced("pmu_gap")[0]["cause"] == cause


@pytest.mark.skipif(not KPROBES.exists(), reason="this kernel has no kprobes")
def test_a_gap_interrupts_only_the_cpus_that_count():
    """The module reschedules a CPU's events by adding one there, which a kprobe sees."""
    probes = os.open(KPROBES, os.O_WRONLY | os.O_APPEND)
    os.write(probes, b"p:test/added weave_pmu:weave_event_add")
    try:
        with recording("-a", "-e", "test:added"), planted(devices=2) as fd, \
                abi.PerfEvent("weave_test", 1, cpu=1) as event:
            abi.push(fd, 1, 0, SECOND, device=1, flags=1)
            wait_until(lambda: is_off_the_pmu(event))
    finally:
        os.write(probes, b"-:test/added")
        os.close(probes)
    assert {line.split()[0] for line in script_lines("-F", "cpu,time")} == {"[001]"}


@pytest.mark.kernel_dependent
def test_one_failed_counter_costs_a_recording_nothing():
    with planted() as fd, abi.PerfEvent("weave_test", 2), \
            recording("-C", "0", "-c", "10", "-e", "weave_test/bytes/"):
        abi.push(fd, 2, 0, SECOND, flags=1)
        for step in range(101):
            abi.push(fd, 1, 10 * step, SECOND + step)
            time.sleep(0.01)
        time.sleep(0.2)
    assert sum(int(line.split()[1]) for line in script_lines("-F", "time,period")) == 1000
    assert report()["losses"] == []


def test_slots_are_limited_at_open():
    with planted():
        with abi.PerfEvent("weave_test", 3), abi.PerfEvent("weave_test", 3):
            assert refusal("weave_test", 4) == errno.ENOSPC
        with abi.PerfEvent("weave_test", 4) as event:
            assert event.read()[0] == 0


def test_bad_declarations_and_readings_are_refused():
    one = [abi.counter_decl(1, b"a")]
    with planted():
        pass
    with abi.provider_device() as fd:
        assert abi.push(fd, 1, 1, 1) == errno.ENXIO
        assert abi.ioctl(fd, abi.DECLARE, 8) == errno.EFAULT
        assert abi.ioctl(fd, 0x4700, 0) == errno.ENOTTY
        for name in [b"cpu", b"software", b"weave_a/b", b"", b"weave_" + b"x" * 26]:
            assert abi.declare(fd, name, one) == errno.EINVAL
        for counters in [[], one * 2, one * 4097, [abi.counter_decl(1, b"a.unit")],
                         [abi.counter_decl(1, b"a" * 64)], [abi.counter_decl(1, b"a", block=32)]]:
            assert abi.declare(fd, b"weave_bad", counters) == errno.EINVAL
        for options in [{"devices": 0}, {"devices": 65}, {"flags": 2}, {"timeout_ms": 0},
                        {"terms": [(b"a", 60, 8)]}, {"terms": [(b"config", 0, 8)]},
                        {"terms": [(b"a", 0, 8), (b"b", 7, 1)]}]:
            assert abi.declare(fd, b"weave_bad", one, **options) == errno.EINVAL
        assert not Path("/sys/bus/event_source/devices/weave_bad").exists()

        assert abi.declare(fd, b"weave_test", one) == errno.EEXIST
        assert abi.declare(fd, b"weave_test", [COUNTERS[0], abi.counter_decl(9, b"later")]) == 0
        assert abi.declare(fd, b"weave_other", one) == errno.EBUSY
        assert Path("/sys/bus/event_source/devices/weave_test/events/later").exists()
        assert refusal("weave_test", 2) == errno.ENODEV
        assert abi.push(fd, 77, 1, 1) == abi.push(fd, 1, 1, 1, device=1) == errno.EINVAL
