"""What the benchmarks share. Each prints its figures beside their targets."""
import json
import os
import re
import subprocess
import time
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
WEAVE = TOP / "build" / "bin" / "perf-weave"
PROGRAMS = TOP / "build" / "tests"
ROUNDS = 5


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


def timed(*command, keep=True, watch=False):
    """Returns a command's seconds, its output, and with `watch` its peak anonymous MiB."""
    with open("output" if keep else os.devnull, "w") as file:
        started, most = time.perf_counter(), 0
        with subprocess.Popen([str(word) for word in command], stdout=file,
                              stderr=subprocess.DEVNULL) as process:
            while watch and process.poll() is None:
                found = re.search(r"RssAnon:\s*(\d+)",
                                  Path(f"/proc/{process.pid}/status").read_text())
                most = max(most, int(found[1]) if found else 0)
                time.sleep(0.002)
        assert process.returncode == 0
        seconds = time.perf_counter() - started
        return seconds, Path("output").read_text() if keep else "", most / 1024


def cpu_seconds(pids):
    return sum(int(file.read_text().split()[0]) for pid in pids
               for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def report(path="perf.data"):
    return json.loads(output(WEAVE, "report", "--json", "-i", path))


def show(what, figure, target="", met=None):
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"{what:<58}{figure:>30}  {target:<16}{verdict}", flush=True)
