"""What was released stays: recordings, JSON keys and libweave's symbols."""
import gzip
import json
import platform
import re
from pathlib import Path

import pytest
from harness import TOP, needs_perf, run, weave_json
from stalls import check_stall, parse_stalls
from transports import check_known

FIXTURES = TOP / "tests" / "fixtures"
PROSE = ("findings", "warnings", "remedies")


def is_named_by_ranges(now, then):
    """Whether the same time, which had no frame, is now listed under the program's ranges."""
    return (all(row["file"] is None for row in now + then)
            and any(row["function"] == "whole" for row in now)
            and sum(row["ns"] for row in now) == sum(row["ns"] for row in then))


def released_part(now, then):
    """Keys may be added, sentences for people may change, and nameless time may get a name."""
    if isinstance(then, dict) and isinstance(now, dict):
        if "where" in then and is_named_by_ranges(now["where"], then["where"]):
            now = {**now, "where": then["where"]}
        return {key: then[key] if key in PROSE and key in now else released_part(now[key], old)
                for key, old in then.items()}
    if isinstance(then, list) and len(now) == len(then):
        return [released_part(*pair) for pair in zip(now, then)]
    return now


def check_released_output(name):
    """Unpacks a fixture, and compares its JSON with what the release printed."""
    for packed in FIXTURES.glob(f"{name}.*.gz"):
        Path(packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    for verb in ("report", "info"):
        then = json.loads(Path(f"{name}.{verb}.json").read_text())
        assert released_part(weave_json(verb, f"{name}.data"), then) == then


@pytest.mark.parametrize("transport", ["module", "user_events", "uprobes", "side"])
def test_released_recordings_read_the_same(transport):
    check_released_output(transport)
    check_known(weave_json("report", f"{transport}.data"))


@pytest.mark.parametrize("name", ["stalls-dwarf", "stalls-fp"])
def test_released_recordings_with_stacks_and_scheduling_read_the_same(name):
    check_released_output(name)
    run("perf-weave", "export", "-i", f"{name}.data", "-o", "now.idle.folded")
    assert Path("now.idle.folded").read_text() == Path(f"{name}.idle.folded").read_text()

    (device,) = weave_json("report", f"{name}.data")["devices"]
    spent = parse_stalls(Path(f"{name}.txt").read_text())
    for function, cause in {"spin_on_host": "host_compute", "share_the_cpu": "host_compute",
                            "take_a_nap": "sleep", "wait_for_lock": "lock_wait",
                            "next_batch": "ipc_wait", "poll_for_batch": "ipc_wait"}.items():
        check_stall(device, spent, function, cause)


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
            for symbol in symbols if "PRIVATE" not in symbol} == {
                "WEAVE_1", "WEAVE_2", "weave_dump@@WEAVE_2"} | {
                f"weave_{name}@@WEAVE_1"
                for name in ("range_begin", "range_end", "mark", "counter_add", "gauge_set",
                             "recording", "start", "stop", "the_gate")}
    assert [
        line.split()[1] for line in run("objdump", "-p", library).stdout.splitlines()
        if "NEEDED" in line and "ld-linux" not in line] == ["libc.so.6"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only i386 aligns differently")
def test_records_have_the_same_sizes_for_a_32_bit_program():
    Path("sizes.c").write_text(
        '#include "weave_schema.h"\n'
        "#define SIZE(name, fields) int name##_size = sizeof(struct weave_##name##_record);\n"
        "WEAVE_RECORDS(SIZE)\n")
    multiarch = run("gcc", "-print-multiarch").stdout.strip()

    def sizes(bits):
        assembly = run("gcc", f"-m{bits}", "-S", "-o", "-", f"-I{TOP}/kmod/uapi",
                       f"-I/usr/include/{multiarch}", "sizes.c").stdout
        return dict(re.findall(r"(\w+)_size:\s+\.long\s+(\d+)", assembly))
    assert sizes(32) == sizes(64) and sizes(32)["source"] == "248"
