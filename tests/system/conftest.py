import pytest
from harness import PROGRAMS, TOP, weave_record
from stalls import parse_stalls


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A default recording of every kind of stall, and the program's own timing of each."""
    path = tmp_path_factory.mktemp("planted") / "perf.data"
    done = weave_record("-o", path, PROGRAMS / "stalls", "all", TOP / "build" / "direct.tmp")
    return path, parse_stalls(done.stdout)
