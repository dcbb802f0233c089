"""The arm64 build, under qemu-user, must read and write what this machine's build does."""
import gzip
import json
import os
from pathlib import Path

import kineto
import pytest
import traces
from harness import SHARED, TOP, needs_shared, run

FIXTURES = TOP / "tests" / "fixtures"
BUILD = TOP / "build" / "arm64"


@pytest.fixture(scope="module")
def on_arm64():
    root = run(TOP / "tests" / "arm64" / "sysroot").stdout.strip()
    # A program that is not first on PATH names its own path in its hints.
    first_on_path = ["env", f"PATH={BUILD / 'bin'}:{os.environ['PATH']}"]
    # QEMU signs return addresses far more quickly with an algorithm of its own.
    qemu = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", root]
    return [*first_on_path, *qemu, BUILD / "bin" / "perf-weave"]


def nearly(value, key=""):
    """arm64 has a wider long double and fuses multiplications, so a last digit may differ."""
    if isinstance(value, dict):
        return {name: nearly(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [nearly(inner) for inner in value]
    if isinstance(value, float):
        return pytest.approx(value, rel=1e-12)
    return pytest.approx(value, abs=1) if isinstance(value, int) and key.endswith("ns") else value


def check_same_reports(on_arm64, path):
    def outputs(*verb):
        return [run(*program, *verb, "-i", path).stdout for program in (on_arm64, ["perf-weave"])]

    for verb in ("report", "info"):
        on_arm, here = map(json.loads, outputs(verb, "--json"))
        assert on_arm == nearly(here)
    on_arm, here = outputs("report")
    assert on_arm == here


def check_same_output(on_arm64, path):
    """This is for an input with no rates of counters, in which nothing is rounded."""
    check_same_reports(on_arm64, path)
    for suffix in ("pftrace", "html"):
        run(*on_arm64, "export", "-i", path, "-o", f"arm64.{suffix}")
        run("perf-weave", "export", "-i", path, "-o", f"here.{suffix}")
        assert Path(f"arm64.{suffix}").read_bytes() == Path(f"here.{suffix}").read_bytes()


@pytest.mark.parametrize("name", sorted(path.name.split(".")[0]
                                        for path in FIXTURES.glob("*.data.gz")))
def test_a_recording_from_x86(on_arm64, name):
    for packed in FIXTURES.glob(f"{name}.data*.gz"):
        Path(packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    check_same_reports(on_arm64, f"{name}.data")


def test_names_beyond_ascii(on_arm64):
    """char is unsigned on arm64, and signed on x86-64."""
    names = ["größe", "行列積", "a\x7f\x01\x9b b", "zebra", "😀" * 90]
    path = Path(kineto.write("trace.json", [
        event for index, name in enumerate(names, 1)
        for event in kineto.launched(name, index, 100 * index, 100 * index + 10, 5)]))
    path.write_bytes(path.read_bytes().replace(b"zebra", "zébra".encode() + b"\xff\x80"))
    check_same_output(on_arm64, path)


@pytest.mark.parametrize("write", [traces.write_rpd, traces.write_rocprof_json, traces.write_xplane,
                                   traces.write_xla_json])
def test_an_import(on_arm64, write):
    write("trace")
    check_same_output(on_arm64, "trace")


@needs_shared
def test_signed_fields_of_the_kernels_tracepoints(on_arm64):
    check_same_output(on_arm64, SHARED / "perf" / "tracepoints-perf.data")
