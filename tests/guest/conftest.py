"""These tests need the module, so they run only under tests/vm/run."""
import os

import abi
import pytest
from simulator import serving

if "WEAVE_MODULE" not in os.environ:
    collect_ignore_glob = ["*"]


@pytest.fixture
def provider():
    with serving() as process:
        yield process


@pytest.fixture
def device():
    fd = os.open(abi.EMIT_DEVICE, os.O_RDWR)
    yield fd
    os.close(fd)
