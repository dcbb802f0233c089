import os
import shutil
import tempfile

import pytest
from harness import PROGRAMS, TOP

os.environ["PATH"] = f"{TOP / 'build' / 'bin'}:{os.environ['PATH']}"
os.environ.setdefault("POCL_CACHE_DIR", str(TOP / "build" / "pocl-cache"))
for variable in ("COLUMNS", "SUDO_UID", "SUDO_GID", "ROCPROFSYS_CONFIG_FILE"):
    os.environ.pop(variable, None)


@pytest.fixture
def our_perf_core(monkeypatch):
    monkeypatch.setenv("PERF_EXEC_PATH", str(TOP / "build" / "perf-core"))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def as_nobody(monkeypatch):
    """Enters a copy of the build that anyone can use. Yields the prefix to run as nobody."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for part in ("bin", "lib"):
            shutil.copytree(TOP / "build" / part, f"{folder}/{part}", symlinks=True)
        for program in ("emitter", "deep-launches"):
            shutil.copy(PROGRAMS / program, f"{folder}/bin")
        monkeypatch.setenv("POCL_CACHE_DIR", f"{folder}/pocl-cache")
        monkeypatch.setenv("PATH", f"{folder}/bin:/usr/bin:/bin")
        monkeypatch.chdir(folder)
        yield ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
