"""`record` and the host's PMUs, where the kernel has the module."""
import os
import re
import sys
from pathlib import Path

import pytest
from harness import PROGRAMS, TOP, perf_release, report, run, weave_record
from stalls import blamed, function_of, parse_stalls, places
from transports import check_known, check_transport

HAS_BTF = Path("/sys/kernel/btf/vmlinux").exists()

SEND = """
import socket, time
sink = socket.socket(type=socket.SOCK_DGRAM)
sink.bind(("127.0.0.1", 0))
time.sleep(0.3)
for _ in range(50):
    sink.sendto(bytes(972), sink.getsockname())
time.sleep(0.5)
"""


@pytest.mark.kernel_dependent
def test_a_default_recording_on_this_kernel():
    said = weave_record(PROGRAMS / "emitter", "known").stderr
    assert "transport: shm" in said and "each thread gets perf events" not in said
    assert ("read from /proc" not in said) == HAS_BTF
    assert ("every wait gets a short stack" not in said) == HAS_BTF
    check_known(report())
    if perf_release() < (6, 1):  # The native tests have a newer perf read such a file.
        assert run("perf", "script", "-F", "event").stdout.count("_dispatch:") == 200


# Older kernels also give a wake-up to the woken thread's inherited events, and so record it twice.
INHERITED_TRACEPOINTS = pytest.param(
    ["--no-tracing.cgroup", "--call-graph", "dwarf"],
    marks=pytest.mark.skipif(not os.uname().release.startswith("5."),
                             reason="this kernel records each wake-up once"))


@pytest.mark.kernel_dependent
@pytest.mark.parametrize("flags", [[], INHERITED_TRACEPOINTS])
def test_waits_get_their_causes_on_this_kernel(flags):
    """A cause is read from the kernel's stacks, and those differ from one version to the next."""
    spent = parse_stalls(weave_record(*flags, PROGRAMS / "stalls", "all").stdout)
    (device,) = report()["devices"]
    # A poll's cause comes from its waker, and only BPF sees a timer that fires outside the job.
    timed_out_poll = "sleep" if HAS_BTF else "unknown"
    for function, cause in {"take_a_nap": "sleep", "poll_nothing": timed_out_poll,
                            "wait_for_lock": "lock_wait", "read_from_peer": "network_wait",
                            "poll_the_peer": "network_wait", "next_batch": "ipc_wait"}.items():
        stall = spent[function]
        # An emulated CPU spends a noticeable part of each stall on going to sleep.
        assert blamed(device, function, cause) > 0.75 * (stall.ns - stall.run_delay_ns), function
    assert function_of(places(device, "ipc_wait")["next_batch"]["blocked_on"][0]) == "decode_jpeg"


@pytest.mark.skipif(not HAS_BTF, reason="this kernel has no BTF")
def test_tcp_bytes_are_counted_on_this_kernel():
    """The kernels have three different places at which BPF can count them."""
    weave_record("--no-cpu", "--no-tracing.scheduling", sys.executable, "-S",
                 TOP / "tests/support/traffic.py")
    (process,) = report()["processes"]
    assert process["tcp_sent"] == process["tcp_received"] == 3000000


def test_a_cgroup_that_perf_cannot_follow_is_not_used():
    """As in a container that lacks the hierarchy to which its host has given perf_event."""
    Path("hierarchy").mkdir()
    run("mount", "-t", "cgroup", "-o", "perf_event", "none", "hierarchy")
    try:
        said = run("unshare", "-m", "sh", "-c", 'umount hierarchy && perf-weave record "$0" known',
                   PROGRAMS / "emitter").stderr
    finally:
        run("umount", "hierarchy")
    assert "cannot open a perf event for a new cgroup" in said
    assert not list(Path("/sys/fs/cgroup").glob("perf-weave.*"))
    check_known(report())


@pytest.mark.kernel_dependent
def test_the_module_is_chosen_for_dwarf_and_lent_to_an_unprivileged_grandchild():
    said = weave_record("--call-graph", "dwarf", PROGRAMS / "emitter", "known").stderr
    assert "transport: module" in said
    check_known(report())


@pytest.mark.kernel_dependent
def test_uprobes_give_the_same_on_this_kernel():
    check_transport("uprobes")


def test_a_span_takes_one_system_call_and_a_batch_one_for_many():
    weave_record("--transport", "module", "--no-cpu", "--no-tracing.scheduling", "strace", "-f",
                 "-o", "calls", "-e", "trace=!clock_gettime,clock_nanosleep,futex,write",
                 PROGRAMS / "emitter", "launches", 10000, 0.1)
    calls = Path("calls").read_text().splitlines()
    emits = [at for at, call in enumerate(calls) if re.search(r"ioctl\(.*0x47, 0x40", call)]
    result = report()
    assert result["kernels"][0]["count"] == 1000
    # A batch that is not full is sent after 50 ms, and a slow guest has many such.
    timed = (result["devices"][0]["busy_ns"] + result["devices"][0]["idle_ns"]) / 50e6
    assert 1000 < len(emits) < 1100 + timed and emits[-1] - emits[0] < 1200 + 2 * timed


def test_stock_perf_counts_the_network(provider):
    run("ip", "link", "set", "lo", "up")
    events = ["weave_net/rx_bytes/", "weave_net/tx_packets,ifindex=1/"]
    run("perf", "stat", "-a", "-x;", "-o", "counts", *(f"-e{event}" for event in events),
        sys.executable, "-c", SEND)
    counts = [line.split(";")[0] for line in Path("counts").read_text().splitlines() if ";" in line]
    assert [float(count) for count in counts] == [50000, 50]
    absent = run("perf", "stat", "-a", "-e", "weave_net/rx_bytes,ifindex=999/", "-I", 1000, "sleep",
                 2)
    assert "<not counted>" in absent.stderr
