"""What a report says of a job that hangs, from the flight recorder's dumps and from recordings."""
import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from dumps import dumps
from fakes import needs_cuda, on_fake
from harness import (PROGRAMS, TOP, background, needs_perf, report, run, wait_until, weave_json,
                     weave_record)
from pythons import marked_lines

pytestmark = [needs_cuda, needs_perf]
PROGRAM = TOP / "tests" / "programs" / "hangs.py"
LINES = marked_lines(PROGRAM)
RECORD = ["perf-weave", "record", "--no-gpu"]
FLIGHT = ["--last", "2s", "--on-stall", "1s"]


def at(function, mark):
    return f"{function} (hangs.py:{LINES[mark]})"


def job(scene, program=PROGRAM):
    return ["--", "/usr/bin/python3", program, scene]


def kill_hung_processes():
    for path in Path().glob("hung.*"):
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(path.read_text()), signal.SIGKILL)
        path.unlink()


@contextlib.contextmanager
def hanging(*command, ranks=1, env=None):
    """Runs the command until its ranks hang, and kills those afterwards."""
    with open("stderr", "a") as log, background(*command, env=env or on_fake("cuda"), stderr=log,
                                                stdin=subprocess.PIPE) as process:
        try:
            wait_until(lambda: len(list(Path().glob("hung.*"))) >= ranks)
            yield process
        finally:
            kill_hung_processes()
            process.stdin.close()
            process.wait(120)


def wait_for_dumps(count=1):
    """A dump is whole once the recorder has printed its finding."""
    wait_until(lambda: Path("stderr").read_text().count("wrote the last") >= count)


def stack_of(thread):
    return [frame["function"] for frame in thread["stack"] or []]


def check_lock(result):
    assert result["findings"][0].startswith("GPU 0 has had no work for")
    assert result["findings"][0].endswith(f"is waiting for a lock in {at('lock', 'lock')}.")
    for function in ("doze", "pause"):
        (thread,) = [one for one in result["threads_at_end"] if function in stack_of(one)]
        assert (thread["state"], thread["cause"]) == ("blocked", "sleep")
        window = result["window"]
        assert thread["ns"] > window["end_ns"] - window["start_ns"] or thread["may_be_longer"]


def test_a_python_job_that_hangs_gives_one_dump_that_leads_with_the_line():
    with hanging(*RECORD, *FLIGHT, *job("lock")):
        wait_for_dumps()
    assert dumps() == ["perf.data.1"]
    result = report("perf.data.1")
    check_lock(result)
    assert result["window"]["cause"] == "idle_gpu"
    assert result["findings"][0] in Path("stderr").read_text()
    text = run("perf-weave", "report", "-i", "perf.data.1").stdout
    assert "This dump has the last 2.00 s, and was written because a GPU had had no work" in text
    assert at("doze", "doze") in text.partition("Threads at the end")[2]

    last = report()
    check_lock(last)
    assert last["hang"]["exit_status"] == 137


def test_a_hang_is_explained_without_root(as_nobody):
    shutil.copy(PROGRAM, ".")
    shutil.copytree(PROGRAMS / "fakes" / "cuda", "cuda", ignore=shutil.ignore_patterns("CMake*"))
    environment = dict(os.environ, LD_LIBRARY_PATH=os.path.abspath("cuda"))
    with hanging(*as_nobody, *RECORD, *FLIGHT, *job("lock", PROGRAM.name), env=environment):
        wait_for_dumps()
    check_lock(report("perf.data.1"))


def test_a_job_that_rests_and_then_exits_did_not_hang():
    weave_record("--no-gpu", *job("rests"), env=on_fake("cuda"))
    result = report()
    assert result["devices"][0]["tail_ns"] > 1.1e9
    assert result["hang"] is None and result["window"] is None and result["unfinished"] == []


def check_late_rank(collective, *files):
    result = weave_json("report", files[0], "-i", files[1])
    assert result["findings"][0].startswith(
        f"Rank 1 never entered {collective}, in which rank 0 has waited for")
    assert result["findings"][0].endswith(f"is asleep in {at('doze', 'doze')}.")
    return result["findings"]


def test_the_mpi_rank_that_never_arrives_is_named():
    with hanging("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 2, "--mca", "btl",
                 "self,vader", "--mca", "oob_tcp_if_include", "lo", *RECORD, *FLIGHT, "-o",
                 "rank%r", *job("mpi"), ranks=2):
        wait_for_dumps(2)
    findings = check_late_rank("MPI_Barrier", "rank1.1", "rank0.1")
    assert findings[1].endswith(f"is inside MPI_Barrier in {at('mpi', 'barrier')}.")
    assert "recordings of all ranks" in report("rank0.1")["findings"][1]


def test_the_rank_that_never_launches_the_collective_kernel_is_named():
    def rank(number):
        return hanging(*RECORD, *FLIGHT, "-o", "rank%r", *job("nccl"), ranks=number + 1,
                       env=dict(on_fake("cuda"), RANK=str(number)))

    with rank(0), rank(1):
        wait_for_dumps(2)
    findings = check_late_rank("spin_ncclDevKernel_AllReduce", "rank0.1", "rank1.1")
    assert f"launched by {at('endless', 'endless')}" in findings[1]


@pytest.mark.parametrize("fault", ["", "untimed"])
def test_a_cuda_kernel_that_never_ends_is_named_among_finished_ones(fault):
    with hanging(*RECORD, *FLIGHT, *job("endless"), env=on_fake("cuda", fault)):
        wait_for_dumps()
    assert dumps() == ["perf.data.1"]
    result = report("perf.data.1")
    assert result["findings"][0].startswith(
        f"Kernel spin_endless, launched by {at('endless', 'endless')}, has not finished after")
    assert result["findings"][1].endswith(
        f"inside cudaDeviceSynchronize in {at('endless', 'synchronize')}.")
    assert [work["name"] for work in result["unfinished"]] == ["spin_endless"] + ["queued"] * 3
    assert {kernel["name"]: kernel["count"] for kernel in result["kernels"]}["finished"] == 10
    assert result["window"]["cause"] == "unfinished_work"
    assert result["devices"][0]["tail_ns"] < 0.5e9


def test_work_that_ends_after_all_is_a_counted_loss_and_no_hang():
    weave_record("--no-gpu", "--last", "60s", "--on-stall", "1s", *job("recovers"),
                 env=on_fake("cuda"))
    assert dumps() == ["perf.data.1"]
    result = report()
    assert result["unfinished"] == []
    assert [(loss["count"], loss["cause"]) for loss in result["losses"]] == [
        (4, "given up to find which work was stuck")]


def test_after_sigkill_the_stuck_cuda_kernel_is_not_guessed():
    weave_record("--no-gpu", *job("killed"), env=on_fake("cuda"), status=137)
    result = report()
    assert result["findings"][0].startswith(
        f"One of the next {len(result['unfinished'])} launches has not finished after")
    assert "spin_endless" in [work["name"] for work in result["unfinished"]]


def test_an_ordinary_recording_names_a_graph_that_hangs_halfway():
    with hanging(*RECORD, *job("graph")) as recorder:
        # The first signal is for the job, which ignores it. The second ends the recording.
        run("sleep", 1.1)
        recorder.send_signal(signal.SIGHUP)
        recorder.send_signal(signal.SIGTERM)
        wait_until(Path("perf.data").exists)
    result = report()
    assert result["findings"][0].startswith(f"A graph, launched by {at('graph', 'graph')}, has not")
    assert len(result["unfinished"]) == 1


def test_a_rocm_kernel_that_never_ends_is_named():
    with hanging(*RECORD, *FLIGHT, "--", PROGRAMS / "torch-hip-shaped", "hang", ranks=0,
                 env=on_fake("rocm")):
        wait_for_dumps()
    (work,) = report("perf.data.1")["unfinished"]
    assert (work["name"], work["may_have_finished"]) == ("endless", False)
    assert work["launched_by"]["function"].endswith("launch_endless_kernel")


def test_an_opencl_kernel_that_never_starts_is_named():
    with hanging(*RECORD, *FLIGHT, *job("opencl"), env=os.environ):
        wait_for_dumps()
    assert report("perf.data.1")["findings"][0].startswith(
        f"Kernel held, launched by {at('opencl', 'opencl')}, has not finished after")
