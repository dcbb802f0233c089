"""libweave's transports that need no module."""
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (PROGRAMS, background, by_name, needs_perf, report, run, script_lines,
                     wait_until, weave_record)
from transports import check_known, check_transport

pytestmark = needs_perf
NATIVE = pytest.mark.parametrize("transport", ["shm", "uprobes", "side"])
EMITTER = PROGRAMS / "emitter"


def probe_groups():
    return set(re.findall(r":(weave_\w+)/", Path("/sys/kernel/tracing/uprobe_events").read_text()))


@NATIVE
@pytest.mark.parametrize("before", [[], ["unshare", "--pid", "--net", "--fork"]])
def test_an_unprivileged_grandchild_is_recorded_whole(transport, before):
    check_transport(transport, before=before)


def test_rings_that_perf_wrote_newest_first():
    check_transport("uprobes", "--overwrite")


def test_stock_perf_prints_the_probes_fields():
    check_transport("uprobes")
    lines = [line for line in script_lines("-G") if ":hip_api:" in line]
    assert len(lines) == 100
    assert re.search(r'kind=5 operation=7 correlation_id=100 .*name="launch\?kernel"', lines[-1])


@NATIVE
def test_times_leave_the_programs_time_namespace(transport):
    weave_record("--transport", transport, "unshare", "--time", "--boottime", "5000", "--fork",
                 EMITTER, "known")
    import perf_weave
    now = float(Path("/proc/uptime").read_text().split()[0]) * 1e9
    assert all(abs(now - start) < 600e9 for start in perf_weave.open().dispatches()["start_ns"])


def test_with_no_privilege_at_all(as_nobody):
    done = run(*as_nobody, "perf-weave", "record", "emitter", "known")
    assert "transport: shm" in done.stderr
    assert re.search(r"scheduling +absent: .*sudo", done.stderr)
    check_known(report())
    assert "made-up" in run(*as_nobody, "perf-weave", "report").stdout


def test_a_user_whose_perf_fails_at_once_still_gets_the_gpu(as_nobody):
    Path("bin/perf").write_text('#!/bin/sh\n[ $# = 2 ] && exec /usr/bin/perf "$@"\n')
    Path("bin/perf").chmod(0o755)
    done = run(*as_nobody, "perf-weave", "record", "emitter", "known")
    assert re.search(r"CPU samples +absent: perf would not start", done.stderr)
    check_known(report())


def test_with_no_perf_at_all():
    done = run(PROGRAMS.parent / "bin" / "perf-weave", "record", EMITTER, "known",
               env={"PATH": "/nowhere"})
    assert re.search(r"CPU samples +absent: .*linux-perf", done.stderr)
    check_known(report())
    run("perf", "report", "--stats", "-i", "perf.data")


def test_a_forced_transport_that_is_missing_is_an_error():
    done = weave_record("--transport", "module", "touch", "ran", status=1)
    assert "not loaded" in done.stderr
    assert not os.listdir()


@NATIVE
def test_forking_with_threads_running_loses_nothing(transport):
    made = int(weave_record("--transport", transport, EMITTER, "forks").stdout)
    result = report()
    assert {m["name"]: m["count"] for m in result["marks"]} == {"thread": made, "child": 50}
    assert not result["losses"]


@NATIVE
def test_20000_launches_a_second_lose_nothing(transport):
    weave_record("--transport", transport, EMITTER, "launches", 20000, 10)
    result = report()
    os.remove("perf.data")
    assert result["kernels"][0]["count"] == result["apis"][0]["count"] == 200000
    assert not result["losses"]


@pytest.mark.parametrize("transport", ["shm", "side"])
def test_a_full_ring_is_counted_and_its_time_is_blamed_on_nobody(transport):
    with background("perf-weave", "record", "--transport", transport, EMITTER, "launches", 100000,
                    3, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        next(line for line in recorder.stdout if line.startswith("250000 "))
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait(60) == 0
    result = report()
    lost = by_name(result["losses"], "stream")
    assert result["apis"][0]["count"] + lost["api_call"]["count"] == 300000
    assert result["kernels"][0]["count"] + lost["gpu_dispatch"]["count"] == 300000
    largest = result["devices"][0]["idle"][0]
    assert largest["cause"] == "unknown" and "were lost" in largest["remedies"][0]["text"]


def test_two_runs_keep_apart_and_a_killed_one_is_cleared_away():
    check_transport("uprobes")
    others = probe_groups()
    with background("perf-weave", "record", "--transport", "uprobes", "-o", "slow.data", "sh", "-c",
                    f"echo $WEAVE_SESSION; read x; {EMITTER} known; echo done; read x",
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE) as slow:
        socket = Path(slow.stdout.readline().strip())
        own = probe_groups() - others
        check_transport("uprobes")
        assert len(own) == 1 and probe_groups() - others == own
        print(file=slow.stdin, flush=True)
        slow.stdout.readline()
        time.sleep(2)  # A killed recorder may lose that much.
        slow.kill()
    wait_until(lambda: weave_record("true") and not own & probe_groups())
    assert not socket.parent.exists()
    assert by_name(report("slow.data.partial")["apis"])["launch?kernel"]["count"] == 200
