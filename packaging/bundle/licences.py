"""Collects the licence of each outside part, in a folder of its own."""
from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any, Iterable

TOP = Path(__file__).resolve().parents[2]
# conda-forge's packages that are compiled or linked into our own files.
BUILT_IN = ["cli11", "nlohmann_json", "libabseil-static", "opencl-headers", "libstdcxx", "libgcc",
            "cuda-nvtx-dev", "cuda-cupti-dev"]
# Debian's copyright files, and the terms of GCC's libraries, refer to these.
COMMON = ["Apache-2.0", "GPL-2", "GPL-3", "LGPL-2", "LGPL-2.1", "LGPL-3"]


class Licences:
    def __init__(self, toolchain: Path, cuda: Path) -> None:
        self.toolchain = toolchain
        records = [*toolchain.glob("conda-meta/*.json"), *cuda.glob("../../conda-meta/*.json")]
        self.packages = [json.loads(record.read_text()) for record in records]

    def package_with(self, library: Path) -> Any:
        file = str(library.relative_to(self.toolchain.resolve()))
        return next(package for package in self.packages if file in package["files"])

    def copy_from_conda(self, package: Any, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        (folder / "ORIGIN").write_text(
            "From conda-forge, whose recipe says where the source is.\n"
            f"Package: {package['name']}\nVersion: {package['version']}\n"
            f"Licence: {package['license']}\n")
        texts = Path(package["extracted_package_dir"], "info/licenses")
        if texts.is_dir():
            shutil.copytree(texts, folder, dirs_exist_ok=True)
        for file in package["files"]:
            if file.startswith("share/licenses/"):
                shutil.copy(self.toolchain / file, folder)

    def collect(self, libraries: Iterable[Path], target: Path) -> None:
        """`libraries` are the toolchain's shared libraries that go along."""
        shutil.copytree(self.toolchain / "licences", target)
        shutil.copy(TOP / "LICENSE", target / "perf-weave")
        for text in TOP.glob("userspace/export/web/vendor/*.LICENSE"):
            shutil.copy(text, target / text.stem)
        (target / "common-licenses").mkdir()
        for name in COMMON:
            shutil.copy(Path("/usr/share/common-licenses", name), target / "common-licenses")
        built_in = [package for package in self.packages if package["name"] in BUILT_IN]
        for package in [*built_in, *map(self.package_with, libraries)]:
            self.copy_from_conda(package, target / package["name"])
