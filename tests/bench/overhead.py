"""How much a default recording disturbs a job. Run as root, in a mount namespace of its own."""
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import PROGRAMS, ROUNDS, TOP, cpu_seconds, output, report, show

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# These run from a copy of the build that any user can read.
WEAVE = "bin/perf-weave"
DEEP_LAUNCHES = "bin/deep-launches"


def recording_bytes():
    return os.path.getsize("perf.data") + os.path.getsize("perf.data.weave")


def remove_recordings():
    for path in Path().glob("perf.data*"):
        path.unlink()


def check_that_all_launches_reach_main():
    """A kernel whose launch lacks a whole stack would have a line of its own."""
    output(WEAVE, "export", "-o", "launches.folded")
    stacks = Path("launches.folded").read_text().splitlines()
    assert stacks and all(";main;" in stack and stack.count("launch_from_depth") == 50
                          for stack in stacks), stacks


def launch_cost(who, prefix):
    count = 50_000
    os.environ["POCL_CACHE_DIR"] = f"{os.getcwd()}/pocl-{who}"
    plain, traced = [], []
    for _ in range(2 * ROUNDS):
        remove_recordings()
        plain.append(float(output(*prefix, DEEP_LAUNCHES, count)))
        traced.append(float(output(*prefix, WEAVE, "record", DEEP_LAUNCHES, count)))
    result = report()
    assert result["kernels"][0]["count"] == count and not result["losses"], result["losses"]
    check_that_all_launches_reach_main()
    ours, base = statistics.median(traced), statistics.median(plain)
    show(f"A launch from 50 frames deep as {who}, to untraced",
         f"{ours:.0f} / {base:.0f} ns = {ours / base:.2f}", "at most 2", ours <= 2 * base)
    size = recording_bytes() / count
    show("  its bytes in both files", f"{size:.0f}", "at most 400", size <= 400)
    remove_recordings()


def record_and_watch(*command):
    """Returns the job's seconds, the recorder's and perf's share of a CPU, and the peak MB."""
    with subprocess.Popen([WEAVE, "record", *map(str, command)], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True) as recorder:
        time.sleep(0.8)
        own = [recorder.pid, *output("pgrep", "-P", recorder.pid, "-x", "perf").split()]
        before, started = cpu_seconds(own), time.monotonic()
        seconds = float(recorder.stdout.readline())
        share = (cpu_seconds(own) - before) / (time.monotonic() - started)
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{recorder.pid}/status").read_text())
    assert recorder.returncode == 0
    return seconds, share, int(peak[1]) / 1024


def slowdown(rate, most):
    count = 2 * rate
    loop = [PROGRAMS / "launch-loop", count]
    steps = 1000
    for _ in range(4):
        steps = max(1, int(steps * 2 / float(output(*loop, steps))))
    plain, traced = [], []
    for _ in range(2 * ROUNDS):
        plain.append(float(output(*loop, steps)))
        traced.append(record_and_watch(*loop, steps))
        result = report()
        assert result["kernels"][0]["count"] == count + 1 and not result["losses"]
        size = recording_bytes()
        remove_recordings()
    seconds, share, megabytes = (statistics.median(column) for column in zip(*traced))
    more = seconds / statistics.median(plain) - 1
    show(f"A job of {count / statistics.median(plain):,.0f} launches a second, to untraced",
         f"{more:+.1%}, {size / seconds / 1e6:.1f} MB/s", f"at most {most:.0%}", more <= most)
    show("  the recorder's and perf's CPU, the recorder's peak memory",
         f"{share:.1%} of a core, {megabytes:.0f} MB")


def ping_pong():
    count = 100_000
    job = [PROGRAMS / "ping-pong", count]
    peer, ours = [], []
    for _ in range(ROUNDS):
        peer.append(float(output("perf", "record", "-o", "perf.data.peer", "-e", "dummy",
                                 "--switch-events", *job)))
        ours.append(float(output(WEAVE, "record", *job)))
    result = report()
    waits = next(event for event in result["events"] if event["name"] == "weave:thread_wait")
    assert waits["samples"] >= 2 * count and not result["losses"]
    ours, peer = statistics.median(ours), statistics.median(peer)
    show("A byte's round trip on one CPU, to perf's switch records",
         f"{ours / count * 1e6:.1f} / {peer / count * 1e6:.1f} us = {ours / peer:.2f}",
         "at most 1.35", ours <= 1.35 * peer)
    size = recording_bytes() / count
    show("  its bytes in both files", f"{size:.0f}", "at most 400", size <= 400)
    remove_recordings()


def start_and_end():
    """The peer inherits an event for each stream through uprobes, and copies stacks."""
    def seconds(*flags):
        started = time.monotonic()
        output(WEAVE, "record", *flags, "--", "true")
        return time.monotonic() - started

    rounds = [(seconds(), seconds("--transport", "uprobes", "--no-tracing.cgroup"))
              for _ in range(ROUNDS)]
    ours, peer = (statistics.median(column) for column in zip(*rounds))
    show("record -- true, to the same through uprobes",
         f"{ours * 1e3:.0f} / {peer * 1e3:.0f} ms = {ours / peer:.2f}", "at most 0.25",
         4 * ours <= peer)
    remove_recordings()


def main():
    parts = {"launch": lambda: (launch_cost("root", []), launch_cost("nobody", AS_NOBODY)),
             "slowdown": lambda: (slowdown(1000, 0.01), slowdown(20000, 0.10)),
             "ping-pong": ping_pong, "start": start_and_end}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.chmod(folder, 0o777)
        for part in ("bin", "lib"):
            shutil.copytree(TOP / "build" / part, part, symlinks=True)
        shutil.copy(PROGRAMS / "deep-launches", "bin")
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
