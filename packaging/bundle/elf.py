"""Makes ELF files relocatable: it copies the libraries that they need, and sets their run paths."""
from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path
from typing import Iterable


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def needed_by(path: Path) -> list[str]:
    return output_of("patchelf", "--print-needed", path).split()


def copy_needed_libraries(files: Iterable[Path], source: Path, target: Path,
                          left_to_host: set[str]) -> list[Path]:
    """Copies all that the files need and `source` has, and returns the originals."""
    originals = []
    unread = list(files)
    while unread:
        for name in needed_by(unread.pop()):
            if name in left_to_host or (target / name).exists():
                continue
            if (source / name).exists():
                shutil.copy(source / name, target / name)
                originals.append((source / name).resolve())
                unread.append(target / name)
    return originals


def set_run_path(path: Path, folders: Iterable[Path]) -> None:
    """DT_RPATH comes before LD_LIBRARY_PATH, in which a job's modules may have older libraries."""
    run_path = ":".join(f"$ORIGIN/{os.path.relpath(folder, path.parent)}" for folder in folders)
    output_of("patchelf", "--force-rpath", "--set-rpath", run_path, path)
