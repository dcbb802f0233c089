"""Eight ranks that record at once. Run this in a guest with 32 CPUs."""
import contextlib
import os
import subprocess
from pathlib import Path

import pytest
from harness import background, report
from launches import pid_of_child

RANKS = 8
JOB = "echo; read go; emitter launches 100 1 >/dev/null"


def perf_events_of(pid):
    return sum("perf_event" in os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir())


@pytest.mark.parametrize("user, events_per_cpu", [("root", 2), ("nobody", 1)])
def test_eight_ranks_record_at_once_with_few_events(as_nobody, user, events_per_cpu):
    assert os.cpu_count() == 32
    prefix = []
    if user == "nobody":
        Path("/proc/sys/kernel/perf_event_paranoid").write_text("2")
        prefix = as_nobody
    with contextlib.ExitStack() as stack:
        recorders = [stack.enter_context(background(
            *prefix, "perf-weave", "record", "-o", "%r.data", "--rate", 1, "sh", "-c", JOB,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            env={**os.environ, "RANK": str(rank), "LOCAL_RANK": str(rank),
                 "LOCAL_WORLD_SIZE": str(RANKS)})) for rank in range(RANKS)]
        for recorder in recorders:
            recorder.stdout.readline()
        for recorder in recorders:
            perf = pid_of_child(recorder, "perf")
            assert perf_events_of(perf) == 32 * events_per_cpu
            # Events that belong to a cgroup and a CPU are inherited by no thread.
            arguments = Path(f"/proc/{perf}/cmdline").read_text().split("\0")
            assert ("-G" in arguments) == (user == "root")
        for recorder in recorders:
            print(file=recorder.stdin, flush=True)
        for recorder in recorders:
            assert recorder.wait(1200) == 0, recorder.stderr.read()
    for rank in range(RANKS):
        result = report(f"{rank}.data")
        assert result["kernels"][0]["count"] == 100
        # With far more emulated CPUs than real ones, perf can be kept from its rings for too long.
        assert {loss["stream"] for loss in result["losses"]} <= {"cpu-clock"}
        assert result["cpu"][0]["samples"] > 0
