"""Predictions, advice, steps and the gate of --diff, against changes that are really made.

The programs take NAME=FACTOR as `report --what-if` does, and time themselves. A busy host can
delay any one run, so a test that fails is tried on fresh recordings, three times in all.
"""
import functools
import platform
import re
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import PROGRAMS, TOP, by_name, needs_perf, run, weave_json

pytestmark = [needs_perf, pytest.mark.skipif(platform.machine() != "x86_64",
                                             reason="the planted kernels are written for x86-64")]

ATTEMPTS = 3
COMMANDS = {"c": [PROGRAMS / "planted-steps"],
            "python": ["/usr/bin/python3", "-B", TOP / "tests/programs/planted_steps.py"],
            "mpi": [PROGRAMS / "planted-steps-mpi"],
            "demo": ["weave-example-training"]}
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", 2,
          "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo",
          "--mca", "mpi_yield_when_idle", 1, "-x", "POCL_DEVICES=pthread pthread"]
# A high priority keeps other work on the host from delaying the program. Where Linux groups tasks
# by session, `nice` counts only within one, so the program gets a session with that priority too.
# Two queues need two of PoCL's threads to run at once, however many CPUs there are.
STEADY = ["setsid", "--wait", "sh", "-c",
          'echo -20 >/proc/self/autogroup; POCL_MAX_PTHREAD_COUNT=2 exec nice -n -20 "$@"', "sh"]


class Recording(NamedTuple):
    files: list[Path]  # One for each rank.
    output: str

    @property
    def ns(self):
        """The time of the loop by the program's own clock, in the rank that took longest."""
        return max(map(int, self.output.split()))

    def report(self, *arguments):
        return weave_json("report", *self.files, *arguments)


@pytest.fixture(scope="module")
def attempts(tmp_path_factory):
    """Runs check(record) until it passes. Tests share the recordings of each attempt."""
    # These fill PoCL's cache, so that no recording has to compile a kernel.
    for program in ("c", "python"):
        run(*STEADY, *COMMANDS[program], "two_queues", "steps=1")
    run(*STEADY, *COMMANDS["demo"], 512, 1)

    @functools.cache
    def record(attempt, program, *arguments):
        folder = tmp_path_factory.mktemp("-".join([program, *arguments, f"attempt{attempt}."]))
        launcher, name = (MPIRUN, "rank%r.data") if program == "mpi" else ([], "perf.data")
        done = run(*STEADY, *launcher, "perf-weave", "record", "-o", folder / name, "--",
                   *COMMANDS[program], *arguments)
        return Recording(sorted(folder.glob("*.data")), done.stdout)

    def until_it_passes(check):
        for attempt in range(1, ATTEMPTS):
            try:
                return check(functools.partial(record, attempt))
            except AssertionError as failure:
                print(f"Attempt {attempt} failed: {failure}")
        return check(functools.partial(record, ATTEMPTS))

    return until_it_passes


def in_both_languages(*cases):
    return [(program, *case) for program in ("c", "python") for case in cases]


# The last column is the changed time over the time before, as the scene's design has it.
@pytest.mark.parametrize("program, scene, change, planned", [
    *in_both_languages(
        ("slow_loader", "decode_batch=0.5", 12 / 24),
        ("slow_loader", "decode_batch=0", 9 / 24),
        ("hidden_loader", "forward=0.25", 14 / 24),
        ("hidden_host", "log_metrics=0", 1),
        ("hidden_host", "forward=0.25", 14 / 24),
        ("needless_wait", "print_loss=0", 14 / 24),
        ("two_queues", "side_branch=0.25", 16 / 24),
        ("rare_stall", "rare_path=0", 480 / 730)),
    ("c", "slow_loader", "forward=0.5", 1),
    ("c", "hidden_loader", "decode_batch=0", 1),
    ("c", "hidden_host", "log_metrics=2.5", 35 / 24),
    ("c", "needless_wait", "build_inputs=0.5", 19 / 24),
    ("c", "two_queues", "forward=0.25", 1),
    ("c", "two_queues", "forward=3", 32 / 24),
    # With shorter gaps, PoCL's launches get cheaper too, which is a second change.
    ("c", "tiny_kernels", "dispatch_op=2", 1.8),
    ("mpi", "slow_rank", "extra_work=0", 12 / 26),
    ("mpi", "slow_rank", "extra_work=0.5", 19 / 26),
    ("mpi", "slow_rank", "forward=0.5", 21 / 26)])
def test_a_prediction_is_within_a_tenth_of_the_real_change(attempts, program, scene, change,
                                                           planned):
    def check(record):
        before, after = record(program, scene), record(program, scene, change)
        assert after.ns / before.ns == pytest.approx(planned, rel=0.15)
        what_if = before.report("--what-if", change)["what_if"]
        error = what_if["predicted_ns"] / after.ns - 1
        print(f"\n{program} {scene} {change}: the prediction is off by {error:+.1%}")
        assert what_if["now_ns"] == pytest.approx(before.ns, rel=0.03)
        assert what_if["predicted_ns"] == pytest.approx(after.ns, rel=0.1)
    attempts(check)


def advice_by_rule(recording):
    advice = recording.report()["advice"]
    gains = [item["gain_ns"] for item in advice]
    assert gains == sorted(gains, reverse=True)
    return by_name(reversed(advice), "rule")  # Of two with one rule, this keeps the larger.


@pytest.mark.parametrize("program, scene, rule, function", [
    *in_both_languages(("slow_loader", "data_loading", "decode_batch"),
                       ("needless_wait", "needless_sync", "print_loss"),
                       ("rare_stall", "host_code", "rare_path")),
    ("mpi", "slow_rank", "straggler", "extra_work")])
def test_advice_names_the_stall_and_what_removing_it_gains(attempts, program, scene, rule,
                                                           function):
    def check(record):
        before, after = record(program, scene), record(program, scene, f"{function}=0")
        advice = advice_by_rule(before)
        assert rule in advice
        print(f"{program} {scene}: {advice[rule]}, measured {before.ns - after.ns}")
        assert function in advice[rule]["text"]
        assert before.ns - advice[rule]["gain_ns"] == pytest.approx(after.ns, rel=0.1)
    attempts(check)


def test_many_tiny_kernels_are_launch_bound(attempts):
    def check(record):
        before, after = record("c", "tiny_kernels"), record("c", "tiny_kernels", "dispatch_op=0")
        advice = before.report()["advice"]
        assert [item["rule"] for item in advice[:1]] == ["launch_bound"]
        # The remedy, a graph, would also save the launches that the changed program still makes.
        assert 0.9 * (before.ns - after.ns) < advice[0]["gain_ns"] < before.ns
    attempts(check)


@pytest.mark.parametrize("program, scene",
                         in_both_languages(["healthy"], ["hidden_host"], ["hidden_loader"]))
def test_a_loop_that_keeps_the_gpu_busy_gets_no_advice(attempts, program, scene):
    def check(record):
        assert record(program, scene).report()["advice"] == []
    attempts(check)


@pytest.mark.parametrize("program", ["c", "python"])
def test_the_slow_step_is_found_without_ranges(attempts, program):
    def check(record):
        steps = record(program, "rare_stall").report()["steps"]
        assert [step["index"] for step in steps["list"]] == list(range(30))
        assert steps["median_ns"] == pytest.approx(16e6, rel=0.1)
        slow = max(steps["list"], key=lambda step: step["ns"])
        assert (slow["index"], slow["outlier"], slow["cause"],
                slow["function"]) == (17, True, "host_compute", "rare_path")
        assert slow["ns"] == pytest.approx(266e6, rel=0.05)
        assert slow["busy_ns"] == pytest.approx(16e6, rel=0.1)
    attempts(check)


@pytest.mark.parametrize("changes, status", [
    ("steps=30", 0), ("steps=15", 0), ("steps=50", 0),
    ("build_inputs=0.8 forward=0.8 update=0.8", 0),
    ("build_inputs=1.2 forward=1.2 update=1.2", 3),
    ("build_inputs=1.2 forward=1.2 update=1.2 steps=15", 3)])
def test_the_gate_fails_only_slower_steps(attempts, changes, status):
    def check(record):
        old, new = record("c", "serial"), record("c", "serial", *changes.split())
        run("perf-weave", "report", "--diff", *old.files, *new.files, "--fail-above", "5%",
            status=status)
    attempts(check)


def test_the_demo_learns_and_its_faults_are_found(attempts):
    def check(record):
        recording = record("demo")
        first_loss, last_loss = map(float, re.findall(r"\d+\.\d+", recording.output))
        assert last_loss < first_loss / 5
        result = recording.report()
        assert any("load_batch" in item["text"] for item in result["advice"])
        steps = result["steps"]["list"]
        assert len(steps) == 40
        slowest = max(steps, key=lambda step: step["ns"])
        assert slowest["outlier"] and slowest["function"] == "save_checkpoint"
    attempts(check)
