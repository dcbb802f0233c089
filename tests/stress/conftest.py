"""These tests run only under tests/vm/run, and are meant for the debug kernel with kmemleak=on."""
import os
import time
from pathlib import Path

import pytest
from harness import run

if "WEAVE_MODULE" not in os.environ:
    collect_ignore_glob = ["*"]

LEAKS = Path("/sys/kernel/debug/kmemleak")


@pytest.fixture(autouse=True)
def unloads_and_leaks_nothing():
    if not LEAKS.exists():
        run("mount", "-t", "debugfs", "none", LEAKS.parent)
        LEAKS.write_text("scan=off")
    yield
    run("rmmod", "weave_pmu")
    # kmemleak reports only what is 5 s old, and unchanged since its last scan.
    time.sleep(5)
    for _ in range(2):
        LEAKS.write_text("scan")
    leaks = LEAKS.read_text()
    LEAKS.write_text("clear")
    run("insmod", os.environ["WEAVE_MODULE"])
    assert leaks == ""
