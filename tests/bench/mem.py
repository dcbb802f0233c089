"""Times `perf-weave mem` beside its peers on real recordings, and checks each timed output."""
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
WEAVE = BUILD / "bin" / "perf-weave"
ROUNDS = 5


def record(path, faults):
    print(f"Recording {faults:,} minor faults", file=sys.stderr)
    subprocess.run([WEAVE, "mem", "record", "-q", "-N", "-e", "minor-faults", "-c", "1",
                    "-m", "64M", "-o", path, BUILD / "tests" / "touch-pages", str(faults)],
                   check=True, stderr=subprocess.DEVNULL)
    os.sync()


def table(text):
    return {name: int(count) for name, count in re.findall(r"^(\S.*?) +(\d+) +[\d.]+%", text, re.M)}


def timed(command):
    started = time.perf_counter()
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return time.perf_counter() - started, done.stdout


def peak_anonymous_mib(command):
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, int(found[1]) if found else 0)
    assert process.returncode == 0 and peak > 0
    return peak / 1024


def main(folder):
    small, large = f"{folder}/small.data", f"{folder}/large.data"
    record(small, 1_000_000)
    record(large, 10_000_000)
    walk = BUILD / "tests" / "bare-walk"
    samples = int(timed([walk, small])[1])
    large_samples = int(timed([walk, large])[1])
    commands = {
        "stock script": ["perf", "script", "report", "mem-phys-addr", "-i", small],
        "perf report --stats": ["perf", "report", "--stats", "-i", small],
        "ten times the samples": [WEAVE, "mem", "-i", large],
        "bare walk": [walk, small],
        "perf-weave mem": [WEAVE, "mem", "-i", small],
    }

    best = dict.fromkeys(commands, float("inf"))
    for number in range(1, ROUNDS + 1):
        print(f"Round {number} of {ROUNDS}", file=sys.stderr)
        out = {}
        for name, command in commands.items():
            seconds, out[name] = timed(command)
            best[name] = min(best[name], seconds)
        assert table(out["perf-weave mem"]) == table(out["stock script"])
        assert sum(table(out["perf-weave mem"]).values()) == int(out["bare walk"]) == samples
        assert re.search(rf"SAMPLE events: +{samples}\b", out["perf report --stats"])
        assert sum(table(out["ten times the samples"]).values()) == large_samples

    ours = best["perf-weave mem"]
    print(f"\n{samples:,} and {large_samples:,} samples, warm cache, best of {ROUNDS}")
    for name, seconds in best.items():
        print(f"  {name:<24}{seconds * 1000:10.1f} ms")
    print()
    for what, figure, target in [
        ("times as fast as the stock script", best["stock script"] / ours, "at least 300"),
        ("times as fast as perf report --stats", best["perf report --stats"] / ours, "at least 3"),
        ("times the bare walk's time", ours / best["bare walk"], "toward 1.5"),
        ("times the time at ten times the samples", best["ten times the samples"] / ours,
         "at most 12"),
        ("MiB of anonymous memory there", peak_anonymous_mib([WEAVE, "mem", "-i", large]),
         "under 64"),
        ("MiB with --sort comm,symbol",
         peak_anonymous_mib([WEAVE, "mem", "--sort", "comm,symbol", "-i", large]), "under 64"),
    ]:
        print(f"  {figure:8.2f} {what:<42}(target: {target})")


if __name__ == "__main__":
    if os.geteuid() != 0:
        sys.exit("The benchmark records physical addresses, which needs root.")
    os.environ.pop("PERF_EXEC_PATH", None)
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
