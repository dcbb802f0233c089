"""Steps, GPU time by owner, and --diff, on made-up jobs and on real traces."""
import collections
import contextlib
import csv
import json

import pytest
from harness import by_name, needs_shared, report, run, weave_json
from imports import TRACES, query
from simulated_job import Job


def training(range_name=None, stalls=None, forward_us=10_000):
    """Returns a step. `stalls` has the host time that some steps spend in rare_path."""
    def step(ranks, index):
        rank = ranks[0]
        with rank.inside(range_name.format(index)) if range_name else contextlib.nullcontext():
            if index in (stalls or {}):
                rank.compute("rare_path", stalls[index])
            rank.compute("build_inputs", 2000)
            rank.launch("embed", 1000)
            for layer in range(4):
                with rank.inside(f"layer_{layer}"), rank.inside("aten::linear", "cpu_op"):
                    with rank.inside("aten::mm", "cpu_op"):
                        rank.launch("gemm", forward_us / 4)
                    rank.launch("bias", 250)
            rank.synchronize()
    return step


# The kernels, the host's work, and the first launch with its latency.
STEP_NS = 1000 * (12_000 + 2000 + 15)


@pytest.mark.parametrize("range_name, name", [
    ("ProfilerStep#{}", "ProfilerStep"), ("pass {}", "pass"), ("pass", "pass"), (None, "embed")])
def test_steps_are_found_with_their_warm_up_and_outlier(range_name, name):
    stalls = {37: 126_000, **({0: 90_000, 1: 30_000} if range_name else {0: 90_000})}
    (trace,) = Job(training(range_name, stalls), steps=50).write()
    result = report(trace)
    steps = result["steps"]
    assert (steps["name"], steps["count"], steps["median_ns"]) == (name, 50, STEP_NS)
    assert [(step["index"], step["ns"], step["busy_ns"], step["function"], step["line"])
            for step in steps["list"]
            if step["outlier"]] == [(37, STEP_NS + 126 * 10**6, 12 * 10**6, "rare_path", 7)]
    # Without a range, the first step begins only with its first work, and so is not slow.
    assert [step["index"] for step in steps["list"]
            if step["warm_up"]] == ([0, 1] if range_name else [])
    assert ("Step 37 took 10 times the median: 126 ms on the host, in rare_path (train.py:7)."
            in result["findings"])
    assert query(trace, "select count(*), sum(outlier) from steps") == [(50, 1)]


def test_a_step_can_be_named_by_a_range_or_a_kernel():
    (trace,) = Job(training("pass")).write()
    # These ranges are short, so nothing tells when the last of their 40 steps ends.
    assert weave_json("report", trace, "--step", "layer_*")["steps"]["count"] == 39
    assert weave_json("report", trace, "--step", "embed")["steps"]["median_ns"] == STEP_NS


def test_a_step_with_more_gpu_work_names_the_kernel():
    def step(ranks, index):
        if index == 6:
            ranks[0].launch("evaluate", 50_000)
        training()(ranks, index)
    steps = report(*Job(step, steps=20).write())["steps"]["list"]
    assert [(item["cause"], item["function"], item["excess_ns"])
            for item in steps if item["outlier"]] == [("gpu_work", "evaluate", 50 * 10**6)]


def test_owners_have_their_gpu_time_beside_their_host_time():
    (trace,) = Job(training("pass {}")).write()
    result = report(trace)
    assert [(item["name"], item["count"], item["gpu_ns"], item["inclusive_gpu_ns"], item["host_ns"])
            for item in result["operators"]] == [
                ("aten::mm", 40, 100 * 10**6, 100 * 10**6, 200_000),
                ("aten::linear", 40, 10**7, 110 * 10**6, 400_000)]
    layer = by_name(result["ranges"])["layer_2"]
    assert (layer["total_ns"], layer["gpu_ns"]) == (100_000, 27_500_000)
    text = run("perf-weave", "report", "-i", trace).stdout
    rows = [" ".join(line.split()) for line in text.splitlines()]
    assert "10 120 ms 140 ms 14.0 ms 14.0 ms 14.0 ms pass (numbered)" in rows
    assert "10 27.5 ms 100 us 10.0 us 10.0 us 10.0 us layer_2" in rows


def test_a_range_has_no_gpu_time_if_the_launches_were_not_recorded():
    job = Job(training("pass"))
    job.ranks[0].events = [event for event in job.ranks[0].events if event["cat"] != "cuda_runtime"]
    assert by_name(report(*job.write())["ranges"])["pass"]["gpu_ns"] is None


@needs_shared
@pytest.mark.parametrize("gpu", ["mi300", "h100"])
def test_operators_have_the_published_gpu_time(gpu):
    published = collections.Counter()
    for row in csv.DictReader((TRACES / f"{gpu}-bert-small.kernel_summary.csv").open()):
        published[row["Parent cpu_op"]] += float(row["Kernel duration (µs)_sum"]) * 1000
    result = report(TRACES / f"{gpu}-bert-small.kineto.json.gz")
    ours = {item["name"]: item["gpu_ns"] for item in result["operators"] if item["gpu_ns"]}
    # The published summary leaves out the one copy, which is that of .item().
    published["aten::_local_scalar_dense"] = result["copies"][0]["total_ns"]
    assert ours == pytest.approx(dict(published), rel=0.001)
    for key, time in (("modules", "own_gpu_ns"), ("launching_lines", "gpu_ns")):
        assert sum(item[time] for item in result[key]) == pytest.approx(
            sum(ours.values()), rel=0.02)


def compare(old, new, *arguments, status=0):
    return run("perf-weave", "report", "--diff", *old.write("old"), *new.write("new"), *arguments,
               status=status)


def test_a_diff_is_per_step_whatever_their_number():
    old, new = Job(training(), steps=10), Job(training(forward_us=13_000), steps=25)
    steps = json.loads(compare(old, new, "--json").stdout)["steps"]
    assert (steps["old"]["count"], steps["new"]["count"]) == (10, 25)
    assert (steps["delta_ns"], steps["is_beyond_spread"]) == (3 * 10**6, True)
    assert [(item["name"], item["delta_ns"]) for item in steps["kernels"][:2]] == [
        ("gemm", 3 * 10**6), ("bias", 0)]
    assert compare(old, new).stdout.startswith(
        "The median step went from 14.0 ms to 17.0 ms: 21 % slower, which is beyond")


def uneven(extra_us, steps):
    """Its steps are from 14 to 22 ms long."""
    return Job(training(stalls={i: extra_us + i % 5 * 2000 + 1 for i in range(steps)}), steps=steps)


@pytest.mark.parametrize("extra_us, steps, limit, status", [
    (0, 200, "0%", 0), (1500, 200, "5%", 3), (1500, 200, "10%", 0), (1000, 10, "5%", 0),
    (9000, 10, "5%", 3)])
def test_the_gate_needs_a_change_that_chance_does_not_explain(extra_us, steps, limit, status):
    done = compare(uneven(0, steps), uneven(extra_us, steps), "--fail-above", limit, status=status)
    assert ("slower by more than the limit" in done.stderr) == (status == 3)
    assert ("within the steps' own spread" in done.stdout) == (extra_us < 2000)


def test_steps_follow_a_gpu_that_lags_behind_the_host():
    def step(ranks, index):
        with ranks[0].inside(f"ProfilerStep#{index}"):
            ranks[0].compute("build_inputs", 1000)
            ranks[0].launch("forward", 10_000)
    old, new = Job(step), Job(step, {"forward": 2})
    assert report(*old.write())["steps"]["median_ns"] == 10**7
    assert "from 10.0 ms to 20.0 ms" in compare(old, new, "--fail-above", "5%", status=3).stdout


def test_the_gate_sees_a_stall_in_every_fourth_step_but_not_a_single_one():
    def stalling(steps, us):
        return Job(training(stalls=dict.fromkeys(steps, us)), steps=40)
    old = stalling(range(3, 40, 4), 10_000)
    text = compare(old, stalling(range(3, 40, 4), 30_000), "--fail-above", "5%", status=3).stdout
    assert "no change" in text
    assert "The mean step went from 16.5 ms to 21.5 ms" in " ".join(text.split())
    compare(stalling([], 0), stalling([20], 200_000), "--fail-above", "5%")


def test_the_gate_falls_back_to_whole_runs_and_refuses_a_bare_number():
    old, new = (Job(lambda ranks, _: ranks[0].launch("solve", 1000), {"solve": factor}, steps=1)
                for factor in (1, 1.1))
    assert "whole runs are compared" in compare(old, new, "--fail-above", "5%", status=3).stderr
    assert "such as 5%" in compare(old, new, "--fail-above", "0.05", status=2).stderr
