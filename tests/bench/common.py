"""What the benchmarks share. Each prints its figures beside their targets."""
import json
import subprocess
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
WEAVE = TOP / "build" / "bin" / "perf-weave"
PROGRAMS = TOP / "build" / "tests"
ROUNDS = 5


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


def report(path="perf.data"):
    return json.loads(output(WEAVE, "report", "--json", "-i", path))


def show(what, figure, target="", met=None):
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"{what:<58}{figure:>30}  {target:<16}{verdict}", flush=True)
