"""What `top` and the flight recorder cost. Run as root, in a mount namespace of its own."""
import os
import pty
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from common import PROGRAMS, ROUNDS, WEAVE, output, show

RATE = 1000
WAYS = {"a default recording": ["record"], "--last 10s": ["record", "--last", "10s"],
        "top": ["top"]}


class Terminal:
    """A pseudo-terminal that takes in whatever is drawn on it."""

    def __init__(self):
        self.master, self.slave = pty.openpty()
        self.drawn = b""
        threading.Thread(target=self.read, daemon=True).start()

    def read(self):
        while True:
            self.drawn += os.read(self.master, 65536)

    def start(self, *command):
        return subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, text=True,
                                stdout=open("result", "w"), stderr=self.slave,
                                env={**os.environ, "TERM": "xterm"})


def job_of(seconds, rate):
    loop = [PROGRAMS / "launch-loop", rate]
    steps = 1000
    for _ in range(4):
        steps = max(1, int(steps / float(output(*loop, steps))))
    return [loop[0], seconds * rate, steps]


def seconds_of(terminal, *command):
    assert terminal.start(*command).wait() == 0, terminal.drawn[-2000:]
    return float(Path("result").read_text())


def slowdown(rate):
    """The ways take turns, and each round's figures are compared with that round's alone."""
    terminal, job = Terminal(), job_of(3, rate)
    slowdowns = {way: [] for way in WAYS}
    for _ in range(4 * ROUNDS):
        alone = seconds_of(terminal, *job)
        for way, verb in WAYS.items():
            slowdowns[way].append(seconds_of(terminal, WEAVE, *verb, "--", *job) / alone - 1)
    assert b"x nothing" in terminal.drawn
    usual = slowdowns.pop("a default recording")
    show(f"A job of {rate:,} launches a second, recorded, to untraced",
         f"{statistics.median(usual):+.1%}")
    for way, figures in slowdowns.items():
        more = [ours - theirs for ours, theirs in zip(figures, usual)]
        error = statistics.stdev(more) / len(more) ** 0.5
        show(f"  under {way}, and what that adds (± 2 standard errors)",
             f"{statistics.median(figures):+.1%}, {statistics.mean(more):+.1%} ± {2 * error:.1%}",
             "adds nothing", statistics.mean(more) <= 2 * error)


def process_cpu_seconds(pid):
    """Unlike the sum over a process's threads, this has those that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cpu():
    python_job = [sys.executable, Path(__file__).with_name("python_job.py"), "paced", RATE * 14]
    for language, job in (("C", job_of(14, RATE)), ("Python", python_job)):
        terminal = Terminal()
        with terminal.start(WEAVE, "top", "--", *job) as top:
            time.sleep(3)
            own = [top.pid, *output("pgrep", "-P", top.pid, "-x", "perf").split()]
            before, started = sum(map(process_cpu_seconds, own)), time.monotonic()
            time.sleep(10)
            share = (sum(map(process_cpu_seconds, own)) - before) / (time.monotonic() - started)
        assert top.returncode == 0 and b"x nothing" in terminal.drawn
        assert b"Lost " not in terminal.drawn
        show(f"top's and perf's CPU at {RATE:,} launches a second from {language}",
             f"{share:.1%} of a core", "under 10%", share < 0.1)


def main():
    parts = {"slowdown": lambda: slowdown(RATE), "fast": lambda: slowdown(20 * RATE), "cpu": cpu}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
