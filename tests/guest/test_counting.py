"""Counts and samples of the simulated GPUs, as stock perf gives them, against the stated rates."""
import subprocess
import time
from pathlib import Path

import abi
import pytest
from harness import (RECORD, background, by_name, perf_release, perf_script, record, recording,
                     report, run, script_lines, traced)
from simulator import GRBM, PMU, rate, serving

READINGS = "amdgpu_pmu:counter_sample"
# An emulated CPU can stall between perf's reading of its clock and of the counter.
STALL_NS = 30e6


def stat(*arguments):
    """Rows of (count, ns counted)."""
    lines = run("perf", "stat", "-x;", *arguments).stderr.splitlines()
    rows = [line.split(";")[1 if "-I" in arguments else 0:] for line in lines]
    return [(int(row[0]), int(row[3])) for row in rows]


def stat_beside_readings(*arguments):
    """Also returns the longest polling interval that the provider really had, in ns."""
    with recording("-a", "-e", READINGS):
        rows = stat(*arguments)
    return rows, longest_interval(traced(READINGS))


def longest_interval(readings):
    times = sorted(int(reading["ts"]) for reading in readings)
    return STALL_NS + max(later - earlier for earlier, later in zip(times, times[1:]))


def increase(readings, *gpus):
    return sum(int(r["delta"]) for r in readings if int(r["instance"][3:]) in gpus)


def periods():
    """(time in ns, period) of the counter's samples, by stock perf script."""
    rows = [line.split() for line in script_lines("-F", "time,period,event")
            if "amdgpu_pmu/" in line]
    return [(float(row[0].rstrip(":")) * 1e9, int(row[1])) for row in rows]


@pytest.mark.kernel_dependent
def test_sysfs_and_perf_list(provider):
    events = {path.name: path.read_text().strip() for path in (PMU / "events").iterdir()}
    ids = {name: text for name, text in events.items() if "." not in name}
    assert sorted(ids.values()) == sorted(f"config={n:#x}" for n in range(1, 37))
    assert (ids["grbm_count"], ids["sq_waves"], ids["gl2c_hit"]) == (
        "config=0x23", "config=0x1e", "config=0x8")
    assert events["grbm_count.unit"] == "cycles" and float(events["grbm_count.scale"]) == 1
    assert {path.name: path.read_text().strip() for path in (PMU / "format").iterdir()} == {
        "config": "config:0-63", "config1": "config1:0-63", "xcc": "config1:0-7",
        "se": "config1:8-15", "sa": "config1:16-23", "wgp": "config1:24-31", "cu": "config1:32-39",
        "aggregate": "config1:40", "single": "config1:41", "gpus": "config2:0-63"}
    assert (PMU / "cpumask").read_text() == "0-1\n"
    assert (PMU / "caps" / "simulated").read_text() == "1\n"
    assert "amdgpu_pmu/grbm_count/" in run("perf", "list", "pmu").stdout


@pytest.mark.parametrize("gpus, arguments, counted", [
    (2, ["-a", "-e", "amdgpu_pmu/grbm_count/"], [0, 1]),
    (8, ["-a", "-e", GRBM], range(8)),
    (2, ["-C", "1", "-e", GRBM], [1]),
    (8, ["-a", "-e", "amdgpu_pmu/grbm_count,gpus=0x50/"], [4, 6]),
])
@pytest.mark.kernel_dependent
def test_perf_stat_counts_each_gpu_once(gpus, arguments, counted):
    with serving("--gpus", gpus):
        [(count, running)], interval = stat_beside_readings(*arguments, "sleep", "2")
    elapsed = running / (2 if "-a" in arguments else 1)
    assert abs(count - rate(*counted) * elapsed) <= rate(*counted) * interval


def test_perf_stat_intervals(provider):
    rows, interval = stat_beside_readings("-C", "0", "-I", "100", "-e", GRBM, "sleep", "1.5")
    assert len(rows) >= 5
    for count, running in rows:
        assert abs(count - rate(0) * running) <= rate(0) * interval
    assert abs(sum(count - rate(0) * running for count, running in rows)) <= rate(0) * interval


def test_terms_select_instances(provider):
    terms = ["sq_waves", "sq_waves,aggregate=1", "sq_waves,se=2", "sq_waves,se=0,single=1",
             "gl2c_hit,se=1,sa=1", "grbm_gui_active"]
    events = ",".join(f"amdgpu_pmu/{term}/" for term in terms)
    rows = stat("-C", "0", "-e", events, "sleep", "3")
    assert [count / running for count, running in rows] == pytest.approx(
        [0.03, 0.03, 0.03 / 32, 0.03 / 32, 0.008 / 8, 0.75], rel=0.1)


@pytest.mark.parametrize("gpus, flags, period", [
    (2, [], 0), (2, ["-c", "1000000"], 1e6), (8, ["-c", "1000000"], 1e6),
    (2, ["-c", "1000000", "-P"], 1e6)])
@pytest.mark.kernel_dependent
def test_sample_periods_add_up(gpus, flags, period):
    with serving("--gpus", gpus):
        record("-e", GRBM, "-e", READINGS, *flags, "-a", "-m", "4M", "--", "sleep", "2")
    readings = traced(READINGS)
    every = range(gpus)
    slack = rate(*every) * longest_interval(readings) + 2 * period
    assert increase(readings, *every) > 1.9e9 * rate(*every)
    assert abs(sum(p for _, p in periods()) - increase(readings, *every)) <= slack

    result = report()
    assert result["losses"] == [] and result["simulated"]
    assert {c["instance"]: c["total"] for c in result["counters"]} == {
        f"gpu{gpu}": increase(readings, gpu) for gpu in every}
    assert [c["mean"] / 1e9 for c in result["counters"]] == pytest.approx([rate(g) for g in every])


@pytest.mark.parametrize("flags", [[], ["-c", "1000000"]])
@pytest.mark.kernel_dependent
def test_group_read_at_each_cpu_sample(provider, flags):
    with recording("-a", "-e", READINGS, "-o", "readings.data"):
        record("-e", f"{{cpu-clock,{GRBM}}}:S", "-C", "0", *flags, "--", "sleep", "2")
    total = sum(period for _, period in periods())
    [counter] = report()["counters"]
    assert (counter["name"], counter["total"]) == ("grbm_count", total)

    lines = perf_script("-F", "time,event")
    times = [float(line.split(":")[0]) * 1e9 for line in lines]
    Path("readings.data").replace("perf.data")
    slack = longest_interval(traced(READINGS)) + max(b - a for a, b in zip(times, times[1:]))
    assert abs(total - rate(0) * (times[-1] - times[0])) <= rate(0) * slack


@pytest.mark.kernel_dependent
def test_counter_alone_needs_no_tracepoint(provider):
    record("-e", GRBM, "-c", "1000000", "-a", "--", "sleep", "2")
    samples = periods()
    total = sum(period for _, period in samples)
    assert total == pytest.approx(rate(0, 1) * (samples[-1][0] - samples[0][0]), rel=0.05)
    assert f"of event '{GRBM}'" in run("perf", "report", "--stdio", "--sort", "cpu").stdout
    result = report()
    assert result["cpu"] == []
    # A lone sample that perf wrote twice cannot be told from two in one tick of the clock.
    assert by_name(result["counters"])["grbm_count"]["total"] == pytest.approx(total, rel=0.005)
    # An older perf does not save the PMU's caps/, which is the only label without the tracepoint.
    if perf_release() >= (6, 0):
        assert result["simulated"] and "simulated" in run("perf-weave", "report").stdout


@pytest.mark.parametrize("period", [1, 10000])
@pytest.mark.kernel_dependent
def test_too_small_a_period_is_reported(provider, period):
    record("-e", GRBM, "-c", period, "-C", "0", "--", "sleep", "0.5")
    assert any("throttled" in loss["cause"] for loss in report()["losses"])


@pytest.mark.kernel_dependent
def test_users_come_and_go_independently(provider):
    with abi.PerfEvent("amdgpu_pmu", 0x23) as steady:
        with background(*RECORD, "-e", GRBM, "-a", "--", "sleep", "2") as sampler:
            for _ in range(20):
                with abi.PerfEvent("amdgpu_pmu", 0x23):
                    time.sleep(0.05)
            assert sampler.wait() == 0
        time.sleep(0.5)
        count, enabled, running = steady.read()
    assert running == enabled and count == pytest.approx(rate(0) * enabled, rel=0.05)
    assert sum(period for _, period in periods()) > 1.8e9 * rate(0, 1)


@pytest.mark.kernel_dependent
def test_events_survive_cpu_hotplug(provider):
    online = Path("/sys/devices/system/cpu/cpu1/online")
    with abi.PerfEvent("amdgpu_pmu", 0x23, cpu=1) as second_gpu, \
            recording("-e", GRBM, "-c", "10000000", "-C", "1", "-k", "mono"):
        time.sleep(0.5)
        online.write_text("0")
        try:
            mask = (PMU / "cpumask").read_text()
            before, started = second_gpu.read()[0], time.monotonic_ns()
            [(both, running)] = stat("-a", "-e", GRBM, "sleep", "2")
            after, ended = second_gpu.read()[0], time.monotonic_ns()
        finally:
            online.write_text("1")
        back_at = time.monotonic_ns()
        time.sleep(0.5)
    assert mask == "0\n" and (PMU / "cpumask").read_text() == "0-1\n"
    assert after - before == pytest.approx(rate(1) * (ended - started), rel=0.05)
    assert both == pytest.approx(rate(0, 1) * running, rel=0.05)
    assert sum(period for _, period in periods()) > after - before
    # The ring is CPU 1's again, so CPU 0 must have stopped writing to it.
    assert started < max(at for at, _ in periods()) < back_at


def test_serve_ends_with_perf_weave():
    with background("perf", "weave", "serve", "--simulate", stderr=subprocess.PIPE) as perf:
        assert "serving" in perf.stderr.readline()
        assert "in use" in run("perf-weave", "serve", "--simulate", status=1).stderr
        perf.terminate()
        assert all(" serving " in line or " no weave_" in line for line in perf.stderr)
