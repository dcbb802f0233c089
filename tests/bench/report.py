"""`report` and `export` beside stock perf. Run as root, in a mount namespace of its own."""
import json
import os
import sys
import tempfile
from pathlib import Path

from common import PROGRAMS, ROUNDS, WEAVE, output, show, timed


def record(path, count, *mode):
    print(f"Recording {count:,} dispatches", file=sys.stderr)
    # The emitter never pauses, so it would overflow the default transport's ring of fixed size.
    output(WEAVE, "record", "-o", path, "--transport", "uprobes", "--call-graph", "none",
           "--no-cpu", "--no-tracing.scheduling", "--rate", 1, "--tracing.ring-bytes", "512M",
           PROGRAMS / "emitter", *mode, count)
    os.sync()


def report(path, count, **options):
    seconds, text, memory = timed(WEAVE, "report", "--json", "-i", path, **options)
    result = json.loads(text)
    assert (result["devices"][0]["dispatches"], len(result["kernels"]),
            result["uncorrelated"]) == (count, 1000, 0)
    return seconds, memory


def export(path, count, **options):
    seconds, _, memory = timed(WEAVE, "export", "-i", path, "-o", "out.pftrace", **options)
    arrow_end = b"\x81\x03"
    assert Path("out.pftrace").read_bytes().count(arrow_end) >= count
    os.remove("out.pftrace")
    return seconds, memory


def main():
    million = 1_000_000
    record("small.data", million, "many")
    rounds = [(timed("perf", "script", "-i", "small.data", keep=False)[0],
               report("small.data", million)[0], export("small.data", million)[0])
              for _ in range(ROUNDS)]
    script, *ours = map(min, zip(*rounds))
    for name, seconds, target in zip(("report", "Perfetto export"), ours, (15, 8)):
        show(f"1,000,000 dispatches: perf script, to the {name}",
             f"{script:.2f} / {seconds:.3f} s = {script / seconds:.1f}", f"at least {target}",
             script >= target * seconds)

    for mode, label in (("many", "Ten times that"), ("many-late", "With all dispatches first")):
        record("large.data", 10 * million, mode)
        for name, measure, small in zip(("report", "export"), (report, export), ours):
            seconds, memory = min(measure("large.data", 10 * million, watch=True) for _ in range(2))
            show(f"{label}: the {name}'s time", f"{seconds / small:.1f} times", "at most 12",
                 seconds <= 12 * small)
            show(f"{label}: the {name}'s anonymous memory", f"{memory:.0f} MiB", "under 512",
                 memory < 512)
        output(WEAVE, "export", "-i", "large.data", "-o", "out.html")
        show(f"{label}: the HTML", f"{os.path.getsize('out.html') / 1e6:.1f} MB", "under 20",
             os.path.getsize("out.html") < 20e6)
        os.remove("large.data")

    output(WEAVE, "record", "--call-graph", "dwarf", PROGRAMS / "stalls", "brief")
    rounds = [(timed("perf", "report", "--stdio", "--no-inline")[0], timed(WEAVE, "report")[0])
              for _ in range(ROUNDS)]
    assert "spin_on_host" in Path("output").read_text()
    theirs, own = map(min, zip(*rounds))
    show("DWARF stacks: perf report --stdio --no-inline, to report",
         f"{theirs:.2f} / {own:.3f} s = {theirs / own:.1f}", "over 1", theirs > own)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
