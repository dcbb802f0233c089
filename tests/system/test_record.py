"""Tests how `perf weave record` starts, pauses, ends and fails."""
import errno
import itertools
import json
import os
import pty
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (background, by_name, needs_perf, report, run, wait_until, weave_json,
                     weave_record)
from launches import EMITTER, kernel_count, pid_of_child, record_launches, wait_for_launches

pytestmark = needs_perf


def test_a_real_program_with_no_flags():
    done = weave_record("--", "sh", "-c", "weave-example-opencl 128 10; exit 7", status=7)
    assert done.stdout == "10 steps of 128 x 128 gemm and vector_add: results are right\n"
    assert re.search(r"kernels +20 recorded, 0 lost", done.stderr)
    assert re.search(r"net +recorded: .*host-wide", done.stderr)
    result = report()
    assert {k["name"]: k["count"] for k in result["kernels"]} == {"gemm": 10, "vector_add": 10}
    assert not result["losses"] and result["cpu"][0]["samples"] > 0
    text = run("perf-weave", "report").stdout
    assert all(title in text
               for title in ("Processes", "Network (host", "Disks (host", "System (host"))
    # Stock perf shows the first launch's stack, through the OpenCL loader and up to main().
    assert re.search(r":api_call:[^\n]*clEnqueueNDRangeKernel[^\n]*\n(\t.*\n)*\t.* main",
                     run("perf", "script", "--no-inline").stdout)


def test_the_command_runs_as_the_caller_of_sudo(as_nobody):
    done = weave_record("-o", "out.data", "sh", "-c", "id -u; emitter known",
                        env={**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534"})
    assert done.stdout == "65534\n"
    owned = json.loads(run(*as_nobody, "perf-weave", "report", "--json", "-i", "out.data").stdout)
    assert owned["apis"][0]["count"] == 200


def test_further_flags_go_to_perf_and_a_global_frequency_thins_nothing():
    flags = ["-F", "99", "-e", "minor-faults", "--sample-cpu", "--no-disk"]
    argv = shlex.split(weave_record("--dry-run", *flags, "touch", "ran").stdout)
    assert argv[:2] == ["perf", "record"] and argv[-3:] == flags[2:5] and "-F" not in argv
    assert not os.listdir()
    weave_record(*flags, EMITTER, "known")
    assert by_name(weave_json("info")["events"])["minor-faults"]["samples"] > 0
    assert kernel_count() == 200 and report()["disks"] == []


def test_attaching_follows_living_children():
    with background("sh", "-c", f"{EMITTER} launches 1000 4; true", stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        done = weave_record("-p", job.pid, "--duration", "1.5s")
        assert job.poll() is None and "warning: no adapter" not in done.stderr
        job.wait()
    assert 500 < by_name(report()["kernels"])["tick"]["count"] < 3000


def test_attaching_says_that_no_adapter_is_there():
    with background("sleep", "2") as job:
        assert "no adapter is loaded" in weave_record("-p", job.pid).stderr
    assert "no process" in weave_record("-p", job.pid, status=1).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_cleanly(number):
    with record_launches() as recorder:
        wait_for_launches(recorder, 500)
        recorder.send_signal(number)
        assert recorder.wait(60) == 128 + number
    assert sorted(os.listdir()) == ["perf.data", "perf.data.weave"]
    assert report()["apis"][0]["count"] >= 500


def test_ctrl_c_reaches_the_command_once_and_report_waits():
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp("perf", ["perf", "weave", "record", "sh", "-c",
                           "trap '' HUP; trap 'echo INT >>got; sleep 1; exit' INT; "
                           "trap 'echo TERM >>got' TERM; touch ready; "
                           "for i in $(seq 600); do sleep 0.1; done"])
    wait_until(Path("ready").exists)
    os.write(terminal, b"\x03")
    os.waitpid(pid, 0)
    wait_until(Path("got").exists)
    assert not report()["warnings"]
    assert Path("got").read_text() == "INT\n"
    os.close(terminal)


def test_a_killed_workload_leaves_a_whole_recording():
    with record_launches() as recorder:
        wait_for_launches(recorder, 500)
        os.kill(pid_of_child(recorder, "emitter"), signal.SIGKILL)
        assert recorder.wait(60) == 137
    result = report()
    assert result["apis"][0]["count"] >= 500 and not result["losses"] and not result["warnings"]


def test_a_perf_that_cannot_keep_up_is_still_ended():
    # strace slows down perf's writes, as a slow disk would. By the time that perf has written out
    # its rings they hold more, so it never gets to read our commands.
    with record_launches("--duration", "3s", seconds=120) as recorder:
        wait_for_launches(recorder, 100)
        with background("strace", "-o", "/dev/null", "-e", "inject=write:delay_enter=5ms",
                        "-p", pid_of_child(recorder, "perf"), stderr=subprocess.PIPE) as strace:
            assert "attached" in strace.stderr.readline()
            wait_for_launches(recorder, 1000)
            recorder.send_signal(signal.SIGUSR2)
            summary = "".join(
                itertools.takewhile(lambda line: "runs on" not in line, recorder.stderr))
        assert "--duration ended" in summary and recorder.poll() is None
        recorder.terminate()
        recorder.wait(60)
    assert kernel_count() >= 100


@pytest.mark.parametrize("flags, status, ran", [(["-e", "no_such_event", "touch"], 1, True),
                                                (["/no/such/program"], 127, False)])
def test_a_failed_start_keeps_the_earlier_file(flags, status, ran):
    Path("perf.data").write_text("earlier")
    weave_record(*flags, "ran", status=status)
    assert Path("perf.data").read_text() == "earlier"
    assert not Path("perf.data.partial").exists() and Path("ran").exists() == ran


def test_a_second_run_on_the_same_file_is_refused():
    with record_launches(seconds=1.5) as recorder:
        wait_for_launches(recorder, 100)
        assert "already writing" in weave_record("touch", "ran", status=1).stderr
        assert recorder.wait(60) == 0
    assert kernel_count() == 1500 and not Path("ran").exists()
    weave_record("true")
    assert kernel_count("perf.data.old") == 1500


@pytest.mark.parametrize("transport", ["shm", "uprobes", "side"])
def test_limits_end_the_recording_but_not_the_command(transport):
    done = weave_record("--transport", transport, "--delay", "1", "--duration", "500ms",
                        EMITTER, "launches", 1000, 3)
    assert done.stdout.splitlines()[-1].startswith("3000 ")
    assert 300 < report()["apis"][0]["count"] < 900

    done = weave_record("--transport", transport, "--max-size", "1M", EMITTER, "launches", 10000, 2)
    assert done.stdout.splitlines()[-1].startswith("20000 ") and "--max-size ended" in done.stderr
    assert 0 < report()["apis"][0]["count"] < 20000
    assert os.path.getsize("perf.data") + os.path.getsize("perf.data.weave") <= 1 << 20


@pytest.mark.parametrize("transport", ["shm", "uprobes", "side"])
def test_the_program_starts_and_stops_it(transport):
    weave_record("--transport", transport, "--paused", EMITTER, "windows")
    result = report()
    assert set(by_name(result["marks"])) == {"first", "second"}
    (pause,) = result["pauses"]
    assert pause["end_ns"] - pause["start_ns"] > 300e6
    # With no recorder, weave_start() fails, and the program exits with its errno.
    assert run(EMITTER, "windows", status=None).returncode == errno.ENOTCONN


def test_signals_start_and_stop_it():
    with record_launches("--paused", seconds=3) as recorder:
        wait_for_launches(recorder, 500)
        recorder.send_signal(signal.SIGUSR1)
        time.sleep(1)
        recorder.send_signal(signal.SIGUSR2)
        assert recorder.wait(60) == 0
    assert 500 < report()["apis"][0]["count"] < 1800


def test_a_job_that_daemonises_is_pointed_out():
    said = weave_record("sh", "-c", "sleep 30 >/dev/null 2>&1 & echo $! >pid").stderr
    pid = int(Path("pid").read_text())
    in_cgroup = Path(f"/proc/{pid}/cgroup").read_text()
    os.kill(pid, signal.SIGKILL)
    assert f"record -p {pid}" in said
    assert in_cgroup == Path("/proc/self/cgroup").read_text()


def test_an_unknown_flag_gets_one_line_with_the_nearest():
    said = weave_record("--durration", "1", "true", status=2).stderr
    assert "--duration" in said and len(said.splitlines()) <= 2


def test_the_next_command_can_be_pasted():
    said = weave_record("-o", "my run.data", EMITTER, "known").stderr
    command = re.search(r"Next: +(perf weave report.*)", said)[1]
    assert "made-up" in run("sh", "-c", command).stdout
