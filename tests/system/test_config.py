"""Configuration files: our own .pbtxt, the ProfilerSuite's, and those of rocprofiler-systems."""
import os
from pathlib import Path

import pytest
from harness import SHARED, TOP, needs_shared, report, weave_record

EXAMPLE = TOP / "userspace" / "config" / "example.pbtxt"


def dry_run(*arguments, **options):
    """Has `record` load its settings and print the perf command, without recording anything."""
    return weave_record("--transport", "side", "--dry-run", *arguments, "true", **options)


@needs_shared
def test_the_profiler_suites_file_records():
    result = weave_record("-c", SHARED / "configs" / "suite.pbtxt", "sleep", "0.2")
    assert result.stderr.count("note:") == 2 and "disk.flush_interval_ms" in result.stderr
    assert [p["name"] for p in report("profile_out/perf.data")["processes"]] == ["sleep (self)"]


@needs_shared
def test_the_file_of_rocprofiler_systems_records():
    result = weave_record("sleep", "0.2", env={
        **os.environ, "ROCPROFSYS_CONFIG_FILE": str(SHARED / "configs" / "rocprofsys.cfg")})
    assert result.stderr.count("note:") == 1 and "TIMEMORY_COMPONENTS" in result.stderr
    assert [set(row) for row in report()["network"]] == [{
        "name", "host", "rx_bytes", "tx_packets", "rx_dropped"}]


def test_the_example_holds_the_defaults():
    assert dry_run("-c", EXAMPLE).stdout == dry_run().stdout


@pytest.mark.parametrize("text", ['output: "x.data"\ncpu {\n sampling_frequency_hz: 77 }\n',
                                  "# rates\nROCPROFSYS_SAMPLING_FREQ = 77\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_override_a_file_however_it_was_saved(text, encoding):
    Path("config").write_text(text, encoding=encoding, newline="\r\n")
    assert "freq=77" in dry_run("-c", "config").stdout
    assert "freq=88" in dry_run("-F", "88", "-c", "config").stdout


@pytest.mark.parametrize("text, message", [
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
def test_a_mistake_in_a_file_gives_its_position_and_cause(text, message):
    Path("config").write_text(text)
    assert message in dry_run("-c", "config", status=1).stderr


@pytest.mark.parametrize("flags, message", [
    (["--duration", "soon"], "not a time"), (["--max-size", "-1"], "not a size"),
    (["--disk.devics", "a"], "--disk.devices"), (["-c", "1000000"], "--count"),
    (["-o", "-"], "must be a file"), (["-p", "x"], "not a pid"), (["--threads"], "cannot be used")])
def test_a_bad_flag_is_wrong_usage(flags, message):
    assert message in dry_run(*flags, status=2).stderr
