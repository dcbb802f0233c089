"""These tests run only under tests/vm/run --epyc."""
import os

import pytest
from harness import run

if not os.environ.get("FAKE_EPYC"):
    collect_ignore_glob = ["*"]


@pytest.fixture(scope="session", autouse=True)
def stand_ins():
    run("insmod", os.environ["FAKE_EPYC"])
