import os

import pytest
from harness import TOP

os.environ["PATH"] = f"{TOP / 'build' / 'bin'}:{os.environ['PATH']}"
os.environ.setdefault("POCL_CACHE_DIR", str(TOP / "build" / "pocl-cache"))
os.environ.pop("COLUMNS", None)


@pytest.fixture
def our_perf_core(monkeypatch):
    monkeypatch.setenv("PERF_EXEC_PATH", str(TOP / "build" / "perf-core"))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
