"""Follows the recording of a job that launches at a steady rate and prints its progress."""
import re
import subprocess
from pathlib import Path

from harness import PROGRAMS, background, report, run

EMITTER = PROGRAMS / "emitter"


def record_launches(*flags, seconds=60, rate=1000):
    """Starts to record, in the background, a job that launches `rate` kernels a second."""
    return background("perf-weave", "record", *flags, "--", EMITTER, "launches", rate, seconds,
                      stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def wait_for_launches(recorder, count):
    """Reads the job's progress from its stdout until it has made that many launches."""
    next(line for line in recorder.stdout if int(line.split()[0]) >= count)


def pid_of_child(parent, name):
    return int(run("pgrep", "-P", parent.pid, "-x", name).stdout)


def kernel_count(path="perf.data"):
    return sum(kernel["count"] for kernel in report(path)["kernels"])


def anonymous_kib(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
