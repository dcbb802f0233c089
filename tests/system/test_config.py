"""Configuration files, ours and our peers'."""
import os
from pathlib import Path

import pytest
from harness import SHARED, TOP, needs_shared, report, weave_record

EXAMPLE = TOP / "userspace" / "config" / "example.pbtxt"


def plan(*arguments, **options):
    return weave_record("--transport", "side", "--dry-run", *arguments, "true", **options)


@needs_shared
def test_the_profiler_suites_file_records():
    done = weave_record("-c", SHARED / "configs" / "suite.pbtxt", "sleep", "0.2")
    assert done.stderr.count("note:") == 2 and "disk.flush_interval_ms" in done.stderr
    assert [p["name"] for p in report("profile_out/perf.data")["processes"]] == ["sleep (self)"]


@needs_shared
def test_the_file_of_rocprofiler_systems_records():
    done = weave_record("sleep", "0.2", env={
        **os.environ, "ROCPROFSYS_CONFIG_FILE": str(SHARED / "configs" / "rocprofsys.cfg")})
    assert done.stderr.count("note:") == 1 and "TIMEMORY_COMPONENTS" in done.stderr
    assert [set(row) for row in report()["network"]] == [{
        "name", "host", "rx_bytes", "tx_packets", "rx_dropped"}]


def test_the_example_holds_the_defaults():
    assert plan("-c", EXAMPLE).stdout == plan().stdout


@pytest.mark.parametrize("text", ['output: "x.data"\ncpu {\n sampling_frequency_hz: 77 }\n',
                                  "# rates\nROCPROFSYS_SAMPLING_FREQ = 77\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_override_a_file_however_it_was_saved(text, encoding):
    Path("config").write_text(text, encoding=encoding, newline="\r\n")
    assert "freq=77" in plan("-c", "config").stdout
    assert "freq=88" in plan("-F", "88", "-c", "config").stdout


@pytest.mark.parametrize("text, told", [
    ("disk {\n  enabled: true\n  devics\n : 'a' }",
     "config:3:3: there is no field 'devics' here. Did you mean 'devices'?"),
    ("netwrok { }", "config:1:1: there is no field 'netwrok' here. Did you mean 'network'?"),
    ("disk { enabled: 7 }", "config:1:17: "),
    ("tracing { transport: 'pigeon' }", "config: transport: 'pigeon' is not one of auto"),
    ("counters: 'net:::lo:rx:zzz'", "names no network counter"),
    ("\n ROCPROFSYS_SAMPLING_FRQ=5",
     "config:2:2: there is no setting 'ROCPROFSYS_SAMPLING_FRQ'. "
     "Did you mean 'ROCPROFSYS_SAMPLING_FREQ'?"
     ),
    ("ROCPROFSYS_SAMPLING_FREQ=fast", "config:1:1: ROCPROFSYS_SAMPLING_FREQ: 'fast' is not a rate"),
])
def test_a_mistake_is_placed_and_named(text, told):
    Path("config").write_text(text)
    assert told in plan("-c", "config", status=1).stderr


@pytest.mark.parametrize("flags, told", [
    (["--duration", "soon"], "not a time"), (["--max-size", "-1"], "not a size"),
    (["--disk.devics", "a"], "--disk.devices"), (["-c", "1000000"], "--count"),
    (["-o", "-"], "must be a file"), (["-p", "x"], "not a pid"), (["--threads"], "cannot be used")])
def test_a_bad_flag_is_wrong_usage(flags, told):
    assert told in plan(*flags, status=2).stderr
