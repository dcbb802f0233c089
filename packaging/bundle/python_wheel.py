"""Packs the Python module as a wheel that brings the libraries that it needs."""
from __future__ import annotations

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from elf import copy_needed_libraries, output_of, set_run_path
from licences import Licences

MODULE = "perf_weave.abi3.so"
LIBWEAVE = "libweave.so.1"
LIBRARIES = "perf_weave.libs"


def write_metadata(folder: Path, version: str) -> None:
    (folder / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: perf-weave\nVersion: {version}\n"
        "Summary: Read perf-weave's recordings as tables, and mark ranges in a program\n"
        "License: MIT\nRequires-Python: >=3.9\n")
    (folder / "WHEEL").write_text(
        "Wheel-Version: 1.0\nGenerator: perf-weave\nRoot-Is-Purelib: false\n"
        f"Tag: cp39-abi3-linux_{platform.machine()}\n")


def make_wheel(version: str, toolchain: Path, licences: Licences, build: Path, work: Path) -> Path:
    """Returns the wheel, which is in `work`."""
    tree = work / "tree"
    metadata = tree / f"perf_weave-{version}.dist-info"
    for folder in (metadata, tree / LIBRARIES, work / "needed"):
        folder.mkdir(parents=True)
    write_metadata(metadata, version)
    shutil.copy(build / "python/perf_weave.pyi", tree)
    output_of("strip", "--strip-debug", build / "python" / MODULE, "-o", tree / MODULE)
    output_of("strip", "--strip-debug", build / "lib" / LIBWEAVE, "-o", tree / LIBRARIES / LIBWEAVE)
    set_run_path(tree / MODULE, [tree / LIBRARIES])
    needed = copy_needed_libraries([tree / MODULE], toolchain / "lib", work / "needed", set())
    licences.collect(needed, metadata / "licenses")
    output_of(sys.executable, "-m", "wheel", "pack", "-d", work, tree)

    # auditwheel checks the versions of glibc, and adds the libraries under names that cannot clash
    # with the job's own. libweave keeps its name, so that the module and the adapters share one.
    subprocess.run(["auditwheel", "repair", "--plat", f"manylinux_2_28_{platform.machine()}",
                    "--only-plat", "--exclude", LIBWEAVE, "-w", str(work / "repaired"),
                    *map(str, work.glob("*.whl"))],
                   check=True, env={**os.environ, "LD_LIBRARY_PATH": str(work / "needed")})
    return next(work.glob("repaired/*.whl"))
