import kineto
import pytest
from browser import browser
from harness import PROGRAMS, TOP, weave_record
from page import Page
from stalls import parse_stalls


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A default recording of every kind of stall, and the program's own timing of each."""
    path = tmp_path_factory.mktemp("planted") / "perf.data"
    done = weave_record("-o", path, PROGRAMS / "stalls", "all", TOP / "build" / "direct.tmp")
    return path, parse_stalls(done.stdout)


@pytest.fixture
def hostile():
    """A trace whose names try to be markup, formulas and escape sequences."""
    events = [
        kineto.span("python_function", f"a.py(1): {kineto.HOSTILE[0]}", 90, 200),
        kineto.span("user_annotation", kineto.HOSTILE[0], 100, 50),
        kineto.span("user_annotation", "overlaps", 120, 50)]
    for number, name in enumerate(kineto.HOSTILE, 1):
        events += kineto.launched(name, number, 100 + 20 * number, 105 + 20 * number, number * 4)
    return kineto.write("trace.json", events + kineto.launched("beside", 9, 162, 166, 20))


@pytest.fixture(scope="module")
def shared_browser(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("profile")) as each:
        yield each


@pytest.fixture
def page(shared_browser):
    """Whatever a test does with a page, that must log no error and ask nothing of the network."""
    yield Page(shared_browser)
    assert shared_browser.errors() == [] and shared_browser.requests() == []
