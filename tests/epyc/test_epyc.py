"""weave_uncore and weave_hsmp give the rates that tests/fakes/epyc counts."""
import json
from collections import Counter
from pathlib import Path

import abi
import pytest
from harness import PROGRAMS, record, report, run, script_lines, weave_record
from simulator import serving

IS_ROME = "cpu family\t: 23" in Path("/proc/cpuinfo").read_text()
# What the stand-in counts in a second. These must hold although the counters are multiplexed:
# Rome's eight channels share four counters, and Genoa's 48 events share 16.
RATES = {"l3_accesses": 80e6, "l3_misses": 20e6, "package_energy": 125, **(
    {"dram_bytes": 36e6 * 64, "xgmi_out_bytes": 2e6 * 32} if IS_ROME else
    {"dram_read_bytes": 79.2e6 * 64, "dram_write_bytes": 6.6e6 * 64, "xgmi_out_bytes": 4e6 * 64,
     "pcie_read_bytes": 1.2e6 * 64, "pcie_write_bytes": 0.8e6 * 64})}
DRAM = "dram_bytes" if IS_ROME else "dram_read_bytes"


@pytest.fixture
def provider():
    with serving(simulate=False, pmu="weave_hsmp"):
        yield


def summed(items, value):
    sums = Counter()
    for item in items:
        sums[item["name"]] += item[value] or 0
    return sums


def stat(*flags):
    done = run("perf-weave", "stat", "--json", *flags, "sleep", 3)
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_perf_stat(provider):
    events = [f"weave_uncore/{name}/" for name in RATES] + ["weave_hsmp/socket_power/"]
    # Long enough for a slow guest's last reading to be a small part of it.
    lines = run("perf", "stat", "-a", "-x,", "-I", 8000, "--interval-count", 2, "-e",
                ",".join(events)).stderr.splitlines()
    rows = [line.split(",") for line in lines if "weave_" in line]
    seconds = float(rows[-1][0]) - float(rows[0][0])
    assert [float(row[1]) / seconds
            for row in rows[len(events):]] == pytest.approx([*RATES.values(), 125], 0.05)


def test_perf_record_which_the_kernels_pmus_refuse(provider):
    assert record("-a", "-e", "amd_l3/event=4,umask=1/", "true", status=None).returncode != 0
    record("-a", "-e", f"weave_uncore/{DRAM}/", "-e", "weave:pmu_sample", "sleep", 3)
    samples = [line.split() for line in script_lines("-F", "time,period,event") if DRAM in line]
    seconds = float(samples[-1][0][:-1]) - float(samples[5][0][:-1])
    assert sum(int(sample[1])
               for sample in samples[6:]) / seconds == pytest.approx(RATES[DRAM], 0.05)
    assert summed(report()["counters"], "mean")[DRAM] == pytest.approx(RATES[DRAM], 0.05)


def test_a_counter_of_sockets_is_refused_on_an_l3_domain(provider):
    with pytest.raises(OSError):
        abi.PerfEvent("weave_uncore", 5, config2=1)


def test_weave_stat():
    *intervals, total = stat("-m", "l3,memory,xgmi,pcie,power")
    means = summed(total["metrics"], "value")
    means["package_energy"] = means["package_power"]
    assert {name: means[name] for name in RATES} == pytest.approx(RATES, 0.05)
    assert means["l3_miss_ratio"] / 2 == pytest.approx(25, 0.01)
    assert means["l3_miss_latency"] / 2 == pytest.approx(400 if IS_ROME else 100, 0.01)
    assert [
        means[name]
        for name in ("socket_power", "socket_power_limit", "fabric_clock", "memory_clock",
                     "ddr_bandwidth", "throttling")] == pytest.approx([125, 360, 1800, 2400, 92, 1])
    assert "c0_residency" not in means and len(intervals) >= 2
    assert summed(total["metrics"], "total")["package_power"] == pytest.approx(
        125 * total["seconds"], 0.05)
    assert any("pcie" in warning for warning in total["warnings"]) == IS_ROME


def test_record_gives_each_range_its_energy_despite_a_slow_mailbox():
    delay = Path("/sys/module/fake_epyc/parameters/hsmp_delay_ms")
    delay.write_text("100")
    done = weave_record(
        "--call-graph", "none", "--no-process.bpf", "--uncore.sampling-frequency-hz", 50, "--",
        "/usr/bin/python3", "-c",
        f"import sys, time; sys.path.append('{PROGRAMS}/../python'); import perf_weave\n"
        "with perf_weave.range('long'): time.sleep(2)\n"
        "with perf_weave.range('brief'): pass")
    delay.write_text("0")
    reads = {
        line.split()[0]: int(line.split(" read ")[1].split()[0])
        for line in done.stderr.splitlines() if " counters read " in line}
    assert reads["uncore"] > 5 * reads["hsmp"]
    usage = {(r["name"], u["name"]): (u, r["total_ns"])
             for r in report()["ranges"] for u in r["usage"]}
    for name in ("package_energy", DRAM):
        used, ns = usage["long", name]
        assert used["total"] == pytest.approx(RATES[name] * ns / 1e9,
                                              0.05) and not used["too_coarse"]
        assert usage["brief", name][0]["too_coarse"]
