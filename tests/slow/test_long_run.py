"""Ten minutes of recording, with processes coming and going."""
import contextlib
import os
import time
from pathlib import Path

from harness import PROGRAMS, background, needs_perf, report
from launches import anonymous_kib

JOB = (f"while :; do {PROGRAMS}/emitter launches 1000 0.5; {PROGRAMS}/host-load children 10; "
       "done >/dev/null")


def footprint(process):
    maps = Path(f"/proc/{process.pid}/maps").read_text().count("\n")
    return anonymous_kib(process.pid), len(os.listdir(f"/proc/{process.pid}/fd")), maps


@needs_perf
def test_memory_and_descriptors_stay_flat():
    ways = {"default": [],
            "uprobes": ["--transport", "uprobes", "--call-graph", "none"],
            "side": ["--transport", "side", "--call-graph", "none", "--no-process.bpf"]}
    with contextlib.ExitStack() as stack:
        recorders = [stack.enter_context(background(
            "perf-weave", "record", "-o", name, *flags, "sh", "-c", JOB))
            for name, flags in ways.items()]
        time.sleep(60)
        early = [footprint(recorder) for recorder in recorders]
        time.sleep(540)
        late = [footprint(recorder) for recorder in recorders]
        for recorder in recorders:
            recorder.terminate()
            recorder.wait(300)
    print("KiB, descriptors and maps after 1 and 10 minutes:", early, late)
    for name, before, after in zip(ways, early, late):
        # Under this job, a default recording's heap swings by 2 MB and shrinks again at rest.
        # Resident memory keeps the highest swing, which may come late.
        assert after[0] < before[0] + (3072 if name == "default" else 1024)
        assert after[1] < before[1] + 20 and after[2] < before[2] + 20
    for name in ways:
        assert report(name)["kernels"][0]["count"] > 300000
        os.remove(name)
