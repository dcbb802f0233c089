"""What a recording holds, as stock perf and another machine see it."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import PROGRAMS, TOP, needs_perf, report, run, script_lines, weave_record
from launches import kernel_count
from stalls import places

pytestmark = needs_perf
COUNT = 20000
DEPTH = 50


@pytest.fixture(params=["root", "nobody"])
def deep_recording(request, as_nobody):
    prefix = as_nobody if request.param == "nobody" else []
    run(*prefix, "perf-weave", "record", "deep-launches", COUNT)
    for name in ("perf.data", "perf.data.weave"):
        os.chown(name, 0, 0)


def folded_launches():
    run("perf-weave", "export", "-o", "out.folded")
    return Path("out.folded").read_text().splitlines()


def test_every_launch_has_a_whole_stack_and_no_stack_is_copied(deep_recording):
    assert kernel_count() == COUNT and not report()["losses"]
    (stack,) = folded_launches()
    assert ";main;" in stack and stack.count("launch_from_depth") == DEPTH
    assert "STACK_USER" not in run("perf", "evlist", "-v").stdout


def test_stock_perf_prints_each_call_and_kernel_with_its_thread_and_time(deep_recording):
    os.remove("perf.data.weave")
    assert kernel_count() == COUNT
    lines = script_lines("-G", "-F", "trace:comm,pid,tid,time,event,trace", "-F", "sw:event")
    for event in (r"api_call:.*clEnqueueNDRangeKernel", r"gpu_dispatch:"):
        found = [re.match(r" *(\S+) +(\d+)/(\d+) +(\d+)\.(\d+):.* start=(\d+)", line)
                 for line in lines if re.search(event, line)]
        assert len(found) == COUNT
        ((name, pid, tid),) = {match.group(1, 2, 3) for match in found}
        assert name == "deep-launches" and pid == tid
        # The two clocks differ by a constant, which is the time that the machine was suspended.
        offsets = [int(match[6]) - int(match[4] + match[5]) for match in found]
        assert max(offsets) - min(offsets) < 100_000


def test_stock_perf_report_shows_the_samples_call_chains(planted):
    text = run("perf", "report", "-i", planted[0], "--stdio", "--no-inline", "--children", "-g",
               "folded,0,caller", "--sort", "comm").stdout
    samples = text.split("cpu-clock", 1)[1].split("# Samples")[0]
    assert re.search(r";main;.*spin_on_host", samples)


def test_it_reads_the_same_where_its_binaries_are_absent():
    shutil.copy(PROGRAMS / "stalls", "job")
    weave_record("./job", "two", env={**os.environ, "LD_LIBRARY_PATH": str(TOP / "build" / "lib")})
    at_home = report()
    assert "take_a_nap" in places(at_home["devices"][0], "sleep")
    os.remove("job")
    os.mkdir("empty")
    elsewhere = run("unshare", "--uts", "sh", "-c",
                    "hostname elsewhere; perf-weave report --json --symfs empty").stdout
    assert json.loads(elsewhere) == at_home


@pytest.mark.parametrize("flags, copies_stacks", [(["--call-graph", "dwarf,32768"], True),
                                                  (["--transport", "side"], False),
                                                  (["-z"], False),
                                                  (["-a"], False),
                                                  (["--no-process.bpf"], False),
                                                  (["--no-tracing.cgroup"], False)])
def test_other_ways_to_record_also_reach_main(flags, copies_stacks):
    weave_record(*flags, "--", PROGRAMS / "deep-launches", 100)
    assert kernel_count() == 100
    assert all(";main;" in stack for stack in folded_launches())
    assert ("STACK_USER" in run("perf", "evlist", "-v").stdout) == copies_stacks


def test_overwrite_says_what_it_kept_and_names_it():
    weave_record("--overwrite", "--tracing.ring-bytes", "256K", PROGRAMS / "deep-launches", 5000)
    result = report()
    assert 0 < kernel_count() < 5000
    assert any("--overwrite" in warning for warning in result["warnings"])
    assert [kernel["name"] for kernel in result["kernels"]] == ["nothing"]
