"""Makes the bundle and the wheel from a finished build.

Usage: assemble.py VERSION TOOLCHAIN CUDA BUILD OUTPUT_FOLDER
"""
from __future__ import annotations

import platform
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from elf import copy_needed_libraries, is_elf, needed_by, output_of, set_run_path
from licences import TOP, Licences
from python_wheel import LIBRARIES, LIBWEAVE, make_wheel

# The examples use the machine's own loader, which knows where its runtimes are.
LEFT_TO_HOST = {"libOpenCL.so.1"}


def copy_own_files(version: str, build: Path, bundle: Path) -> None:
    for folder in ("bin", "lib", "include"):
        shutil.copytree(build / folder, bundle / folder, symlinks=True)
    shutil.copy(TOP / "perf-scripts/slow_ranks.py", bundle / "bin/weave-slow-ranks")
    (bundle / "lib/pkgconfig").mkdir()
    description = (TOP / "packaging/weave.pc.in").read_text()
    (bundle / "lib/pkgconfig/weave.pc").write_text(
        description.replace("@CMAKE_INSTALL_PREFIX@", "${pcfiledir}/../..")
        .replace("@PROJECT_VERSION@", version))
    shutil.copytree(TOP / "scripts/hardware_check", bundle / "libexec/hardware_check",
                    ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(TOP / "scripts/hardware-check", bundle / "libexec")
    (bundle / "bin/hardware-check").symlink_to("../libexec/hardware-check")


def copy_manual(bundle: Path) -> None:
    """The files that it links to go along."""
    for folder in ("Documentation", "kmod/uapi"):
        shutil.copytree(TOP / folder, bundle / folder)
    for file in ("README.md", "LICENSE", "userspace/config/example.pbtxt"):
        (bundle / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(TOP / file, bundle / file)


def copy_perf_and_font(toolchain: Path, private: Path) -> None:
    shutil.copy(toolchain / "bin/perf", private)
    (private / "fonts").mkdir()
    for file in (Path(__file__).with_name("fonts.conf"), *toolchain.glob("fonts/DejaVuSans*.ttf")):
        shutil.copy(file, private / "fonts")


def keep_path_to_rocm(program: Path, toolchain: Path) -> None:
    """This sets DT_RUNPATH, which unlike DT_RPATH does not offer our libraries to ROCm's."""
    folders = output_of("patchelf", "--print-rpath", program).strip().split(":")
    rocm = [folder for folder in folders if not folder.startswith(("$ORIGIN", str(toolchain)))]
    output_of("patchelf", "--set-rpath", ":".join(["$ORIGIN/libraries", *rocm]), program)


def rename_libstdcxx(bundle: Path, outside: Path) -> None:
    """Under its usual name, an older one that the user preloads for the job would replace ours."""
    usual, own = "libstdc++.so.6", "libstdc++-weave.so.6"
    output_of("patchelf", "--set-soname", own, (outside / usual).rename(outside / own))
    for file in filter(is_elf, bundle.rglob("*")):
        if usual in needed_by(file):
            output_of("patchelf", "--replace-needed", usual, own, file)


def make_relocatable(toolchain: Path, bundle: Path) -> list[Path]:
    """Returns the toolchain's libraries that it has added."""
    outside = bundle / "lib/perf-weave/libraries"
    outside.mkdir()
    originals = copy_needed_libraries(list(filter(is_elf, bundle.rglob("*"))), toolchain / "lib",
                                      outside, LEFT_TO_HOST)
    rename_libstdcxx(bundle, outside)
    for file in filter(is_elf, bundle.rglob("*")):
        # A report on an example names its lines, which needs their debugging information.
        if not file.name.startswith("weave-"):
            output_of("strip", "--strip-debug", file)
        if file.name.startswith("libweave"):
            set_run_path(file, [bundle / "lib"])  # The job must get none of the outside libraries.
        elif file.name == "rocm-counters":
            keep_path_to_rocm(file, toolchain)
        else:
            set_run_path(file, [bundle / "lib", outside])
    return originals


def unpack_module(wheel: Path, folder: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if ".dist-info" not in name]
        archive.extractall(folder, names)
    # Uprobes are set on one file, so there must be only one libweave.
    (folder / LIBRARIES / LIBWEAVE).unlink()
    (folder / LIBRARIES / LIBWEAVE).symlink_to(f"../../lib/{LIBWEAVE}")


def main(version: str, toolchain: Path, cuda: Path, build: Path, output: Path) -> None:
    licences = Licences(toolchain, cuda)
    with tempfile.TemporaryDirectory() as work:
        wheel = make_wheel(version, toolchain, licences, build, Path(work, "wheel"))
        bundle = Path(work, f"perf-weave-{version}-{platform.machine()}")
        copy_own_files(version, build, bundle)
        copy_manual(bundle)
        copy_perf_and_font(toolchain, bundle / "lib/perf-weave")
        licences.collect(make_relocatable(toolchain, bundle), bundle / "licences")
        unpack_module(wheel, bundle / "python")
        shutil.copy(wheel, bundle)

        archive = output / f"{bundle.name}.tar.xz"
        output_of("tar", "-c", "-I", "xz -T0", "-f", archive, "--owner=0", "--group=0",
                  "--mode=u+w,go-w,a+rX", "--sort=name", "-C", work, bundle.name)
        for path in (archive, Path(shutil.copy(wheel, output))):
            print(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB)")


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
