"""The command line: wrong usage, the messages for bad input, and how `run` treats its command."""
import gzip
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import PROGRAMS, background, run

no_module = pytest.mark.skipif(os.path.exists("/dev/weave_pmu"), reason="the module is loaded here")


@pytest.mark.parametrize("arguments", [[], ["nonsense"], ["report", "--nonsense"], ["run"],
                                       ["run", "--"], ["report", "--top", "-1"],
                                       ["serve", "--simulate", "--gpus", "65"]])
def test_wrong_usage_exits_2(arguments):
    result = run("perf-weave", *arguments, status=2)
    assert result.stdout == "" and result.stderr


def test_stock_perf_runs_it():
    assert "report" in run("perf", "weave", "-h").stdout


@pytest.mark.parametrize("verb", ["report", "info"])
@pytest.mark.parametrize("content, cause", [
    (None, "No such file"), (b"", "is empty"), (b"Name,Start,End\n" * 20, "not a perf.data file"),
    (gzip.compress(b"PERFILE2", mtime=0), "compressed"), (b"2ELIFREP" + bytes(200), "big-endian"),
    (b"PERFILE2" + bytes(20), "cut off at byte 28"), (b"PERFILE2" + b"\xff" * 200, "damaged"),
], ids=["missing", "empty", "foreign", "gzip", "big-endian", "cut", "damaged"])
def test_bad_file_names_the_cause(verb, content, cause):
    if content is not None:
        Path("perf.data").write_bytes(content)
    result = run("perf-weave", verb, "--json", status=1)
    assert result.stdout == "" and "perf.data" in result.stderr and cause in result.stderr


def test_folder_is_no_recording():
    assert "is a folder" in run("perf-weave", "report", "-i", ".", status=1).stderr


def test_serve_needs_the_module():
    assert "modprobe" in run("perf-weave", "serve", status=1).stderr


@pytest.mark.parametrize("command, status", [
    (["--kernel-trace", "--hip-trace", "--", "sh", "-c", "exit 7"], 7),
    (["sh", "-c", "kill -SEGV $$"], 128 + 11), (["no-such-program"], 127), (["/"], 126)])
def test_run_passes_on_the_status(command, status):
    assert run("perf-weave", "run", *command, status=None).returncode == status


def test_run_leaves_arguments_and_streams_alone():
    result = run("perf-weave", "run", "sh", "-c", 'cat; echo "$@"', "sh", "--help", "--", "a b",
                 input="in\n")
    assert result.stdout == "in\n--help -- a b\n"


def test_run_forwards_sigterm():
    script = "trap 'exit 9' TERM; echo ready; while sleep 0.05; do :; done"
    with background("perf-weave", "run", "sh", "-c", script, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 9


@pytest.mark.parametrize("command, cause", [
    (["true"], "made no HIP, CUDA or OpenCL call"), (["/bin/busybox", "true"], "statically linked"),
    (["env", "-i", PROGRAMS / "opencl-probe"], "cleared environment"),
    ([PROGRAMS / "opencl-probe"], "made no OpenCL call")])
def test_run_names_why_no_adapter_checked_in(command, cause):
    message = run("perf-weave", "run", *command, status=None).stderr
    assert "no adapter checked in" in message and cause in message


@no_module
def test_opencl_program_runs_unchanged_without_the_module():
    probe = [PROGRAMS / "opencl-probe", "observe"]
    result = run("perf-weave", "run", "perf-weave", "run", *probe)
    assert result.stdout == run(*probe).stdout and "modprobe weave_pmu" in result.stderr
