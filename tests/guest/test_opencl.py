"""Unmodified OpenCL programs on PoCL, against their own event profiling."""
import collections
import os
import re
from pathlib import Path

import pytest
from harness import PROGRAMS, TOP, by_name, perf_release, record, report, run, traced
from simulator import GRBM

PROBE = PROGRAMS / "opencl-probe"


def record_run(*command, flags=(), **options):
    return record("-e", "weave:*", "-m", "8M", *flags, "--", "perf", "weave", "run", "--",
                  *command, **options)


def check_against_own_profiling(output):
    counts, totals = collections.Counter(), collections.Counter()
    for name, count, total in map(str.split, output.splitlines()):
        counts[name] += int(count)
        totals[name] += int(total)
    result = report()
    assert {k["name"]: k["count"] for k in result["kernels"]} == counts
    assert {k["name"]: k["total_ns"] for k in result["kernels"]} == pytest.approx(totals, rel=0.01)
    assert [device["dispatches"] for device in result["devices"]] == [counts.total()]
    assert by_name(result["apis"])["clEnqueueNDRangeKernel"]["count"] == counts.total()
    assert (result["uncorrelated"], result["started_before_launch"], result["losses"]) == (0, 0, [])
    return result


@pytest.mark.parametrize("flags", [[], ["-k", "mono"]])
def test_kernels_match_the_programs_own_profiling(flags):
    done = record_run(PROBE, "timed", 25, flags=flags)
    assert "warning" not in done.stderr
    result = check_against_own_profiling(done.stdout)
    assert {c["kind"]: (c["count"], c["bytes"]) for c in result["copies"]} == {
        "fill": (1, 1024), "to_host": (1, 4)}

    # By stock perf's decoding, each kernel lies between its launch and the wait for it.
    calls = {int(call["corr"]): call for call in traced("api_call")}
    for kernel in traced("gpu_dispatch"):
        launch, wait = calls[int(kernel["corr"])], calls[int(kernel["corr"]) + 1]
        assert (launch["name"], wait["name"]) == ("clEnqueueNDRangeKernel", "clWaitForEvents")
        assert int(launch["start"]) <= int(kernel["start"]) < int(kernel["end"]) <= int(wait["end"])
        assert (kernel["grid"], kernel["wg"]) == ("256,1,1", "16,1,1")


@pytest.mark.parametrize("flags", [[], ["-k", "mono"]])
def test_two_processes_at_once(flags):
    done = record_run("sh", "-c", f"{PROBE} timed 20 & {PROBE} timed 31; wait", flags=flags)
    check_against_own_profiling(done.stdout)


def test_program_cannot_tell_that_it_is_traced():
    assert record_run(PROBE, "observe").stdout == run(PROBE, "observe").stdout
    assert {k["name"]: k["count"] for k in report()["kernels"]} == {"slow": 1, "quick": 1}


def test_sigkill_keeps_every_ended_span():
    record_run(PROBE, "killed", 300, status=128 + 9)
    assert by_name(report()["apis"])["clFinish"]["count"] == 300


def test_forked_worker_that_skips_exit_handlers():
    record_run(PROBE, "worker", 600)
    assert by_name(report()["kernels"])["quick"]["count"] == 600


def test_run_says_when_nobody_records():
    assert "perf record -e 'weave:*'" in run("perf-weave", "run", PROBE, "observe").stderr


@pytest.mark.usefixtures("our_perf_core")
def test_gpu_timeline_in_one_step():
    shown = run("perf", "script", "gpu-timeline", PROBE, "timed", 3).stdout
    assert re.search(r"(?m)^ +3 .* slow$", shown) and re.search(r"(?m)^ +6 .* quick$", shown)


def test_clpeak():
    done = record_run("clpeak", "--kernel-latency")
    assert re.search(r"Kernel launch latency : [\d.]+ us", done.stdout)
    result = report()
    launches = by_name(result["apis"])["clEnqueueNDRangeKernel"]["count"]
    assert sum(kernel["count"] for kernel in result["kernels"]) == launches > 0
    assert (result["uncorrelated"], result["started_before_launch"]) == (0, 0)


def test_demo_script_honours_its_variables(provider):
    for name, body in {"my-perf": 'exec perf "$@"', "my-sudo": 'exec "$@"',
                       "my-rocprof": 'exec perf-weave run "$@"'}.items():
        Path(name).write_text(f'#!/bin/sh\necho {name} >>"{os.getcwd()}/used"\n{body}\n')
        Path(name).chmod(0o755)
    variables = {"PERF": "./my-perf", "SUDO_SCRIPT": "./my-sudo", "ROCPROFV3": "./my-rocprof",
                 "OUTPUT_DIR": "out put"}
    done = run(TOP / "perf-scripts" / "demo_perf_record.sh", "weave-example-opencl", 32, 3,
               env=os.environ | variables)
    assert set(Path("used").read_text().split()) == {"my-perf", "my-sudo", "my-rocprof"}
    assert re.search(r" [1-9]\d*  weave:gpu_dispatch\n", done.stdout) and GRBM in done.stdout
    result = report("out put/perf.data")
    assert {k["name"]: k["count"] for k in result["kernels"]} == {"gemm": 3, "vector_add": 3}
    assert result["simulated"] and result["cpu"][0]["functions"]


@pytest.mark.skipif(perf_release() > (5, 10), reason="the suite `packages` runs it on a newer perf")
def test_the_manuals_line_for_stock_perf():
    manual = (TOP / "Documentation/getting-started.md").read_text()
    line = re.search(r"(?m)^sudo (perf record .* -o stock.data .* (\d+))$", manual)
    run("bash", "-c", line[1])
    result = report("stock.data")
    launches = int(line[2])
    assert {k["name"]: k["count"] for k in result["kernels"]} == {
        "gemm": launches, "vector_add": launches}
    assert result["cpu"][0]["functions"]
