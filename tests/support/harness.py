"""Runs the product and stock perf as a user would."""
import contextlib
import functools
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]
PROGRAMS = TOP / "build" / "tests"
SHARED = TOP.parent / "shared" / "data"
RECORD = ["perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-o", "perf.data"]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")
needs_perf = pytest.mark.skipif(os.geteuid() != 0, reason="recording natively needs root")


def run(*command, status=0, timeout=900, **options):
    """Runs a command to its end; status=None accepts any exit status."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          errors="replace", timeout=timeout, **options)
    assert status is None or done.returncode == status, done.stdout[-2000:] + done.stderr[-2000:]
    return done


@contextlib.contextmanager
def background(*command, **options):
    process = subprocess.Popen([str(word) for word in command], text=True, **options)
    with process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def record(*arguments, **options):
    return run(*RECORD, *arguments, **options)


def weave_record(*arguments, **options):
    return run("perf-weave", "record", *arguments, **options)


@contextlib.contextmanager
def recording(*arguments):
    """Yields perf record once its events are enabled, and ends it as Ctrl-C would."""
    control, commands = os.pipe()
    answers, answer = os.pipe()
    with background(*RECORD, "-D", "-1", f"--control=fd:{control},{answer}", *arguments,
                    pass_fds=(control, answer), stderr=subprocess.DEVNULL) as perf:
        os.close(control)
        os.close(answer)
        os.write(commands, b"enable\n")
        assert os.read(answers, 16).startswith(b"ack"), "perf record did not start"
        yield perf
        perf.send_signal(2)
        perf.wait(300)
    os.close(commands)
    os.close(answers)


def weave_json(verb, path="perf.data", *arguments):
    return json.loads(run("perf-weave", verb, "--json", "-i", path, *arguments).stdout)


def report(path="perf.data"):
    return weave_json("report", path)


def by_name(items, key="name"):
    return {item[key]: item for item in items}


def mem_table(text):
    return {name: int(count) for name, count in re.findall(r"^(.*?) +(\d+) +[\d.]+%", text, re.M)}


@functools.cache
def perf_release():
    return tuple(map(int, re.search(r"(\d+)\.(\d+)", run("perf", "version").stdout).groups()))


def perf_script(*arguments):
    """perf 5.10's script overruns an array for a module's PMU, so there the host's perf reads."""
    perf = "perf" if perf_release() > (5, 10) else "/usr/bin/perf"
    return run(perf, "script", "--ns", *arguments).stdout.splitlines()


def script_lines(*arguments):
    """Stock perf script's lines, each once: perf 6.1 now and then writes a record twice.

    The fields must include the time, so that two records differ.
    """
    return list(dict.fromkeys(perf_script(*arguments)))


def traced(event):
    """The key=value pairs that stock perf script prints for one tracepoint."""
    lines = script_lines("-F", "trace:tid,time,event,trace", "-F", "sw:event")
    return [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines if f"{event}:" in line]
