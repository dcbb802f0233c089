"""Ten minutes of recording, with processes coming and going."""
import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from dumps import LOOP, check_launches_are_exact, loop_environment, window_of
from fakes import needs_cuda
from harness import PROGRAMS, background, needs_perf, report, wait_until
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


@needs_cuda
@needs_perf
def test_a_flight_recorder_stays_small_at_20000_launches_a_second():
    job = (f"while [ ! -e launches.json ]; do {PROGRAMS}/host-load children 10; sleep 0.5; done & "
           f"/usr/bin/python3 {LOOP} 605000 --rate 20000")
    with background("perf-weave", "record", "--last", "10s", "--on-stall", "5s", "sh", "-c", job,
                    env=loop_environment(), stdout=subprocess.DEVNULL) as recorder:
        time.sleep(60)
        early = footprint(recorder)
        time.sleep(535)
        late = footprint(recorder)
        recorder.send_signal(signal.SIGUSR2)
        wait_until(Path("perf.data.1.weave").exists)
        time.sleep(3)
        status = Path(f"/proc/{recorder.pid}/status").read_text()
        recorder.wait(600)
    peak_kib = int(re.search(r"VmHWM:\s*(\d+)", status)[1])
    print("KiB, descriptors and maps after 1 and 10 minutes:", early, late, "peak KiB:", peak_kib)
    # The window's size follows the job's rate, which falls whenever the machine is busy.
    assert late[0] < 1.05 * early[0] and late[1] < early[1] + 20 and late[2] < early[2] + 300
    assert peak_kib < 256 << 10

    start, end = window_of("perf.data")
    assert end - start == 10 * 10**9
    assert check_launches_are_exact("perf.data", report()) > 150_000
