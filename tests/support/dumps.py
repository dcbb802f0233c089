"""Runs a steady loop under a flight recorder, and reads the dumps."""
import json
import re
import struct
from pathlib import Path
from typing import NamedTuple

from fakes import on_fake
from harness import TOP, run

LOOP = TOP / "tests" / "programs" / "steady_loop.py"
DUMP_WINDOW_CHUNK = 18


class Window(NamedTuple):
    start: int
    end: int


def loop(*arguments):
    return ["--", "/usr/bin/python3", LOOP, *arguments]


def loop_environment():
    return dict(on_fake("cuda"), PYTHONPATH=str(TOP / "build" / "python"))


def dumps():
    return sorted(path.name for path in Path().glob("perf.data.[0-9]*") if path.suffix != ".weave")


def window_of(path):
    """Reads the side file as the manual describes it."""
    side, at = Path(f"{path}.weave").read_bytes(), 12
    while True:
        kind, size = struct.unpack_from("<II", side, at)
        if kind == DUMP_WINDOW_CHUNK:
            return Window(*struct.unpack_from("<QQ", side, at + 8))
        at += 8 + size


def check_launches_are_exact(path, result):
    """Compares with the loop's own log. A launch that straddles an edge may count or not."""
    start, end = window_of(path)
    launches = json.loads(Path("launches.json").read_text())
    inside = sum(start <= before and after <= end for before, after in launches)
    touching = sum(start <= after and before <= end for before, after in launches)
    [calls] = [api["count"] for api in result["apis"] if api["name"] == "cudaLaunchKernel"]
    assert 0 < inside <= calls <= touching <= inside + 2, (inside, calls, touching)

    # A kernel starts a little after its launch, so those are compared with stock perf's fields.
    script = run("/usr/bin/perf", "script", "-f", "-i", path, "-F", "trace:event,trace").stdout
    starts = [int(time) for time in re.findall(r"gpu_dispatch: .*? start(?:_ts)?=(\d+)", script)]
    kernels = sum(kernel["count"] for kernel in result["kernels"])
    assert kernels == sum(start <= time <= end for time in starts) >= len(starts) - 2
    assert abs(kernels - calls) <= 40
    assert result["uncorrelated"] == 0 and not result["losses"], result["losses"]
    return calls
