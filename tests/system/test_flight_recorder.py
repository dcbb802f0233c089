"""`record --last` and its triggers, on a steady loop that logs its own launches."""
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from dumps import LOOP, check_launches_are_exact, dumps, loop, loop_environment, window_of
from fakes import needs_cuda
from harness import (PROGRAMS, background, by_name, needs_perf, report, run, wait_until,
                     weave_record)
from pythons import marked_lines

pytestmark = [needs_cuda, needs_perf]
LINES = marked_lines(LOOP)
SECOND = 10**9


def record_loop(flags, *arguments, **options):
    return weave_record(*flags.split(), *loop(*arguments), env=loop_environment(), **options)


def notices(done):
    return [line for line in done.stderr.splitlines() if "wrote the last" in line]


def check_names_its_lines(result):
    assert {kernel["name"] for kernel in result["kernels"]} == {"layer", "optimizer"}
    assert result["devices"][0]["name"] == "Stand-in GPU"
    assert [line["line"] for line in result["launching_lines"]] == [LINES["launch"]]
    sleep = by_name(result["devices"][0]["idle"], "cause")["sleep"]
    assert sleep["where"][0]["line"] == LINES["pace"]


def test_a_signal_and_a_kill_each_give_a_whole_recording_of_the_window():
    with background("perf-weave", "record", "--last", "1s", *loop(700, "--signal", 9),
                    env=loop_environment(), stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE) as recorder:
        next(line for line in recorder.stdout if line == "400\n")
        assert not list(Path().glob("perf.data*"))
        recorder.send_signal(signal.SIGUSR2)
        errors = recorder.communicate()[1]
    assert recorder.returncode in (-9, 137) and dumps() == ["perf.data.1"]
    assert "to perf.data.1, on request. " in errors and "to perf.data, at the end. " in errors

    for path in ("perf.data.1", "perf.data"):
        start, end = window_of(path)
        assert end - start == SECOND
        times = [float(time.strip(" :")) for time in run(
            "perf", "script", "-i", path, "-F", "time").stdout.splitlines() if time.strip()]
        assert max(times) - min(times) < 1.5
        check_names_its_lines(report(path))
    result = report("perf.data.1")
    check_launches_are_exact("perf.data.1", result)

    # The stand-in's GPU draws 100 W, and its memory and temperature have never changed.
    counters = by_name(result["counters"])
    assert counters["energy"]["total"] == pytest.approx(100, rel=0.05)
    assert counters["temperature"]["mean"] == pytest.approx(45)
    chains = run("perf", "script", "-i", "perf.data.1", "-F", "sw:comm,ip,sym", "-F",
                 "trace:comm").stdout
    assert "_PyEval_EvalFrameDefault" in chains and "python3" in chains


@pytest.mark.parametrize("marks", [["--range", "train_step"], []], ids=["ranges", "unmarked"])
def test_one_slow_step_in_a_thousand_is_caught_and_explained(marks):
    done = record_loop("--last 2s --on-slow-step 200", 1000, "--rate", 10000, "--slow", 600,
                       "--slow-by", 0.8, *marks)
    assert dumps() == ["perf.data.1"]
    slowest = max(report("perf.data.1")["steps"]["list"], key=lambda step: step["ns"])
    assert slowest["ns"] > 0.8 * SECOND and slowest["outlier"]
    assert (slowest["function"], slowest["line"]) == ("save_checkpoint", LINES["save_checkpoint"])
    reason, finding = notices(done)[0].split(". ", 1)
    assert "as a step took" in reason
    assert finding.startswith("Step ") and "times the median" in finding
    assert f"save_checkpoint (steady_loop.py:{LINES['save_checkpoint']})" in finding


def test_each_stall_makes_one_dump_until_the_limit_and_the_recording_goes_on():
    done = record_loop("--last 3s --on-stall 400ms --on-slow-step 80 --max-dumps 2", 500,
                       "--slow", 50, 200, 350, "--slow-by", 1)
    assert dumps() == ["perf.data.1", "perf.data.2"]
    for notice in notices(done)[:2]:
        assert "as a GPU had got no work" in notice and "save_checkpoint" in notice
    assert done.stderr.count("--max-dumps is 2") == 1
    check_launches_are_exact("perf.data", report())


def test_the_job_asks_for_dumps():
    done = record_loop("--last 1s --max-dumps 1", 400, "--dump", 250, 399)
    assert [line for line in done.stdout.splitlines() if "dump" in line] == [
        "dump True", "dump False"]
    assert dumps() == ["perf.data.1"]
    check_launches_are_exact("perf.data.1", report("perf.data.1"))


def test_a_dump_that_is_asked_for_at_the_very_end_is_written():
    record_loop("--last 1s", 20, "--dump", 19, "--signal", 11, status=None)
    assert sum(kernel["count"] for kernel in report("perf.data.1")["kernels"]) == 400


def test_a_request_without_a_flight_recorder_is_refused():
    assert "dump False" in record_loop("", 1, "--dump", 0).stdout
    assert not dumps()


def test_a_window_that_passes_the_memory_limit_is_shortened():
    done = record_loop("--last 30s --max-size 4M", 3000, "--rate", 40000)
    start, end = window_of("perf.data")
    assert os.path.getsize("perf.data") <= 4 << 20
    result = report()
    assert check_launches_are_exact("perf.data", result) < 20000
    check_names_its_lines(result)
    assert "all that --max-size held" in notices(done)[0]
    assert any("shortened" in text and "--max-size" in text for text in result["warnings"])


def test_a_process_keeps_the_maps_of_a_parent_that_exited_before_the_window():
    job = ("import os, time, zlib\n"
           "if os.fork() == 0:\n"
           "    if os.fork() == 0:\n"
           "        end = time.time() + 5\n"
           "        while time.time() < end: zlib.crc32(bytes(10**6))\n"
           "        open('done', 'w').close()\n"
           "    os._exit(0)\n"
           "while not os.path.exists('done'): time.sleep(0.1)\n")
    weave_record("--last", "0.5", "--rate", 1000, "--", "/usr/bin/python3", "-c", job)
    assert any(function["name"].startswith("crc32")
               for function in report()["cpu"][0]["functions"][:3])


def test_a_process_that_exited_long_before_a_quiet_window_is_no_loss():
    """With so few records, those of the first sleep are still in memory at the end."""
    weave_record("--last", "0.5", "--rate", 1, "--", "sh", "-c", "sleep 0.1; sleep 4.5")
    result = report()
    assert result["losses"] == []
    # The process that is described is one of those that still live.
    assert result["without_gpu"]["idle_ns"] > 0.4 * SECOND


def test_through_perf_with_copied_stacks():
    record_loop("--last 1s --transport uprobes", 400, "--rate", 2000, "--dump", 250)
    result = report("perf.data.1")
    check_launches_are_exact("perf.data.1", result)
    assert {kernel["name"] for kernel in result["kernels"]} == {"layer", "optimizer"}
    assert result["devices"][0]["idle"][0]["cause"] == "sleep"
    # Removing the probes takes longer than the window lasts.
    check_launches_are_exact("perf.data", report())


def test_without_root_and_without_perf(as_nobody):
    shutil.copy(LOOP, ".")
    shutil.copytree(PROGRAMS / "fakes" / "cuda", "cuda", symlinks=True)
    cuda = os.path.abspath("cuda")
    environment = dict(os.environ, PATH=os.path.abspath("bin"), WEAVE_PLUGIN_DIR=cuda,
                       LD_LIBRARY_PATH=cuda)
    with background(shutil.which(as_nobody[0]), *as_nobody[1:], "perf-weave", "record", "--last",
                    "1s", "/usr/bin/python3", LOOP.name, 600, env=environment,
                    stdout=subprocess.PIPE) as recorder:
        next(line for line in recorder.stdout if line == "400\n")
        recorder.send_signal(signal.SIGUSR2)
        wait_until(lambda: recorder.poll() is not None)
    result = report("perf.data.1")
    assert not result["cpu"]
    check_launches_are_exact("perf.data.1", result)
    check_names_its_lines(result)


@pytest.mark.parametrize("flags, problem", [
    ("--last soon", "'soon' is not a time"),
    ("--on-slow-step 0.5", "0.5 is not a factor above 1"),
    ("--last 1s --step train", "on_slow_step, which is not set"),
    ("--last 1s --max-size 10K", "--max-size of 1M or more"),
    ("--last 1s --overwrite", "--overwrite"),
    ("--last 1s --transport side", "--transport side"),
    ("--last 1s -o missing/perf.data", "cannot write missing/perf.data"),
])
def test_what_cannot_work_is_refused_before_the_job_starts(flags, problem):
    done = weave_record(*flags.split(), "--", "touch", "ran", status=None)
    assert done.returncode != 0 and problem in done.stderr
    assert not os.listdir()
