"""Times `perf-weave mem` beside its peers on real recordings, and checks each timed output."""
import os
import re
import sys
import tempfile

from common import PROGRAMS, ROUNDS, WEAVE, output, show, timed


def record(path, faults):
    print(f"Recording {faults:,} minor faults", file=sys.stderr)
    output(WEAVE, "mem", "record", "-q", "-N", "-e", "minor-faults", "-c", 1, "-m", "64M",
           "-o", path, PROGRAMS / "touch-pages", faults)
    os.sync()


def table(text):
    return {name: int(count) for name, count in re.findall(r"^(\S.*?) +(\d+) +[\d.]+%", text, re.M)}


def main():
    small, large = "small.data", "large.data"
    record(small, 1_000_000)
    record(large, 10_000_000)
    walk = PROGRAMS / "bare-walk"
    samples = int(output(walk, small))
    large_samples = int(output(walk, large))
    commands = {
        "stock script": ["perf", "script", "report", "mem-phys-addr", "-i", small],
        "perf report --stats": ["perf", "report", "--stats", "-i", small],
        "ten times the samples": [WEAVE, "mem", "-i", large],
        "bare walk": [walk, small],
        "perf-weave --version": [WEAVE, "--version"],
        "perf-weave mem": [WEAVE, "mem", "-i", small],
    }

    best = dict.fromkeys(commands, float("inf"))
    for number in range(1, ROUNDS + 1):
        print(f"Round {number} of {ROUNDS}", file=sys.stderr)
        out = {}
        for name, command in commands.items():
            seconds, out[name], _ = timed(*command)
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
    for peer, target in (("stock script", 300), ("perf report --stats", 3)):
        show(f"The time of {peer}, to ours", f"{best[peer] / ours:.1f}", f"at least {target}",
             best[peer] >= target * ours)
    show("Our time, to a bare walk's", f"{ours / best['bare walk']:.2f}", "toward 1.5")
    growth = best["ten times the samples"] / ours
    show("Ten times the samples: time", f"{growth:.1f} times", "at most 12", growth <= 12)
    for flags in ([], ["--sort", "comm,symbol"]):
        memory = timed(WEAVE, "mem", *flags, "-i", large, watch=True)[2]
        show(" ".join(["Ten times the samples: anonymous memory", *flags]), f"{memory:.1f} MiB",
             "under 64", 0 < memory < 64)


if __name__ == "__main__":
    if os.geteuid() != 0:
        sys.exit("The benchmark records physical addresses, which needs root.")
    os.environ.pop("PERF_EXEC_PATH", None)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
