"""What was released stays: recordings, JSON keys and libweave's symbols."""
import gzip
import json
from pathlib import Path

import pytest
from harness import TOP, needs_perf, run, weave_json
from transports import check_known

FIXTURES = TOP / "tests" / "fixtures"
PROSE = ("findings", "warnings", "remedies")


def released_part(now, then):
    """Keys may be added, and sentences for people may change."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: then[key] if key in PROSE and key in now else released_part(now[key], old)
                for key, old in then.items()}
    if isinstance(then, list) and len(now) == len(then):
        return [released_part(*pair) for pair in zip(now, then)]
    return now


@pytest.mark.parametrize("transport", ["module", "user_events", "uprobes", "side"])
def test_released_recordings_read_the_same(transport):
    for packed in FIXTURES.glob(f"{transport}.*.gz"):
        Path(packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    for verb in ("report", "info"):
        then = json.loads(Path(f"{transport}.{verb}.json").read_text())
        assert released_part(weave_json(verb, f"{transport}.data"), then) == then
    check_known(weave_json("report", f"{transport}.data"))


def keys(value, path=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from [path + key, *keys(inner, f"{path}{key}.")]
    elif isinstance(value, list):
        for inner in value:
            yield from keys(inner, path)


@pytest.mark.parametrize("command, array, released", [
    (["list"], "counters", "source name devices unit kind meaning available availability"),
    (["doctor"], "findings", "capability ok text"),
    (["stat", "-m", "net"], "metrics", "group name instance value unit total total_unit")])
def test_released_keys_of_live_verbs(command, array, released):
    found = set(
        keys(
            json.loads(
                run("perf-weave", *command, "--json", *["true"] * ("stat" in command)).stdout)))
    assert found >= {"version", "warnings", *(f"{array}.{key}" for key in released.split())}


@needs_perf
def test_released_keys_of_idle_causes(planted):
    assert set(keys(weave_json("report", planted[0])["devices"])) >= {
        f"idle.where.blocked_on.{key}"
        for key in ("pid", "tid", "cause", "function", "ns")} | {
            "idle.where.function", "idle.where.ns"}


def test_libweave_exports_its_released_symbols_and_needs_only_libc():
    library = TOP / "build" / "lib" / "libweave.so.1"
    symbols = run("nm", "-Dj", "--defined-only", library).stdout.split()
    assert {symbol
            for symbol in symbols if "PRIVATE" not in symbol} == {"WEAVE_1"} | {
                f"weave_{name}@@WEAVE_1"
                for name in ("range_begin", "range_end", "mark", "counter_add", "gauge_set",
                             "recording", "start", "stop", "the_gate")}
    assert [
        line.split()[1] for line in run("objdump", "-p", library).stdout.splitlines()
        if "NEEDED" in line and "ld-linux" not in line] == ["libc.so.6"]
