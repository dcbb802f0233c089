"""The simulated GPUs, and the rates that the manual states for them."""
import contextlib
import subprocess
from pathlib import Path

from harness import background

PMU = Path("/sys/bus/event_source/devices/amdgpu_pmu")
GRBM = "amdgpu_pmu/config=0x23/"


def rate(*gpus):
    """grbm_count per ns."""
    return sum(1 + gpu / 10 for gpu in gpus)


@contextlib.contextmanager
def serving(*arguments, simulate=True, pmu="amdgpu_pmu", **options):
    with background("perf-weave", "serve", *["--simulate"] * simulate, *arguments,
                    stderr=subprocess.PIPE, **options) as provider:
        said = ""
        while f"serving {pmu}" not in said:
            line = provider.stderr.readline()
            said += line
            assert line.startswith("perf-weave: serving"), said
        yield provider
