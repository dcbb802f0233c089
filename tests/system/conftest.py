import pytest
from harness import PROGRAMS, TOP, weave_record


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A default recording of every kind of stall, and the ns that each took."""
    path = tmp_path_factory.mktemp("planted") / "perf.data"
    done = weave_record("-o", path, PROGRAMS / "stalls", "all", TOP / "build" / "direct.tmp")
    return path, {name: int(ns) for name, ns in map(str.split, done.stdout.splitlines())}
