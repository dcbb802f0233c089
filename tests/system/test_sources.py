"""Compares the host's counters in a recording with the kernel's own, and with known loads."""
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PROGRAMS, TOP, background, by_name, needs_perf, report, run, weave_record

pytestmark = needs_perf
LOAD = PROGRAMS / "host-load"
WITH_AND_WITHOUT_BPF = pytest.mark.parametrize("bpf_flag", ["--process.bpf", "--no-process.bpf"])
TRAFFIC = TOP / "tests/support/traffic.py"
WRITING_THREADS = """
import os, threading, time
go, null = threading.Event(), os.open("/dev/null", os.O_WRONLY)
def write():
    go.wait()
    os.write(null, bytes(1000))
    time.sleep(99)
for _ in range(300):
    threading.Thread(target=write).start()
print(flush=True)
input()
time.sleep(0.1)
go.set()
"""


def in_own_network(script):
    """Runs a script in a new network namespace, which no other traffic reaches."""
    return run("unshare", "--net", "sh", "-ec", "ip link set lo up\n" + script).stdout


def test_loopback_traffic_is_counted_exactly():
    table = in_own_network(f"perf-weave record sh -c '{sys.executable} {TRAFFIC}; sleep 0.3'\n"
                           "grep lo: /proc/net/dev")
    result = report()
    counted = by_name(result["network"])["lo"]
    names = [
        c["name"]
        for c in json.loads(run("perf-weave", "list", "--json", "net/").stdout)["counters"]]
    assert [counted[name] for name in names] == [int(n) for n in table.split(":")[1].split()]
    assert len(names) == 16 and counted["tx_bytes"] > 3100000
    sender = max(result["processes"], key=lambda process: process["tcp_sent"])
    assert sender["tcp_sent"] == sender["tcp_received"] == 3000000


def test_interfaces_come_go_and_are_renamed():
    Path("job").write_text(f"""
        ip link add one type veth peer name two; sleep 1.5
        ip link set one name 'uno<b>'; ip link set 'uno<b>' up; ip link set two up
        ip address add 10.9.9.1/24 dev 'uno<b>'
        {sys.executable} -c 'import socket; socket.socket(type=2).sendto(b"x", ("10.9.9.2", 9))'
        sleep 0.2; ip link set two down; sleep 0.2
        grep uno /proc/net/dev; ip link delete two; sleep 0.1""")
    table = in_own_network("perf-weave record sh -e job")
    result = report()
    network = by_name(result["network"])
    assert set(network) >= {"lo", "uno<b>", "two"} and "one" not in network
    assert network["uno<b>"]["tx_bytes"] == int(table.split(":")[1].split()[8]) > 0
    # A veth derives its receive counts from its peer, so they are reset when the peer is deleted.
    assert all("/rx_" in loss["stream"] and "reset" in loss["cause"] for loss in result["losses"])


def test_ethtool_statistics_are_those_of_ethtool():
    shown = in_own_network("ip link add one type veth peer name two\n"
                           "perf-weave record sleep 0.1; ethtool -S one")
    ours = {
        c["name"]
        for c in report()["counters"] if (c["pmu"], c["instance"]) == ("weave_ethtool", "one")}
    assert ours == {line.split(":")[0].strip() for line in shown.splitlines()[1:]}


@WITH_AND_WITHOUT_BPF
def test_a_direct_write_shows_once_for_its_process_and_on_its_disk(bpf_flag):
    path = TOP / "build" / "direct.tmp"
    device = Path("/sys/dev/block/{}:{}".format(*(f(TOP.stat().st_dev)
                                                  for f in (os.major, os.minor))))
    if not device.exists():
        pytest.skip("the checkout is not on a block device")
    disk = device.resolve().parent if (device / "partition").exists() else device.resolve()
    pid = int(weave_record(bpf_flag, "sh", "-c", f"{LOAD} direct {path} 64; sleep 0.1").stdout)
    path.unlink()
    result = report()
    assert by_name(result["processes"], "pid")[pid]["write_bytes"] == pytest.approx(
        64 << 20, rel=0.01)
    assert sum(p["write_bytes"] for p in result["processes"]) == pytest.approx(64 << 20, rel=0.01)
    assert by_name(result["disks"])[disk.name]["write_bytes"] >= 64 << 20


@WITH_AND_WITHOUT_BPF
def test_cpu_time_agrees_with_getrusage(bpf_flag):
    pid, seconds = weave_record(bpf_flag, "sh", "-c", f"{LOAD} spin 1.5; sleep 0.1").stdout.split()
    result = report()
    process = by_name(result["processes"], "pid")[int(pid)]
    assert process["name"] == "host-load" and 1e6 < process["rss"]["max"] < 1e8
    assert process["cpu_time"] == pytest.approx(float(seconds), rel=0.02)
    assert sum(p["cpu_time"]
               for p in result["processes"]) == pytest.approx(float(seconds), rel=0.03)
    assert result["system"]["cpu_busy"] > 0.9 * float(seconds)


def test_each_of_300_living_threads_is_read():
    """BPF reads threads in batches. These never end, so only those readings can count them."""
    Path("threads.py").write_text(WRITING_THREADS)
    with background(sys.executable, "threads.py", stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        weave_record("-p", job.pid, "--", "sh", "-c", f"echo >/proc/{job.pid}/fd/0; sleep 0.5")
    assert by_name(report()["processes"], "pid")[job.pid]["write_chars"] == 300 * 1000


@pytest.mark.parametrize("before", [[], ["unshare", "--pid", "--fork", "--mount-proc"]])
def test_200_short_lived_children_are_all_there(before):
    pids = run(*before, "perf-weave", "record", LOAD, "children", 200).stdout.split()
    processes = by_name(report()["processes"], "pid")
    assert len(pids) == 200 and len(processes) == 201
    assert all(processes[int(pid)]["cpu_time"] > 0 for pid in pids)


@pytest.mark.parametrize("before, loads", [([], True), (["unshare", "--map-root-user"], False)])
def test_doctor_loads_the_bpf_programs(before, loads):
    """In a user namespace we have every capability, and the kernel still refuses BPF."""
    findings = json.loads(run(*before, "perf-weave", "doctor", "--json").stdout)["findings"]
    assert by_name(findings, "capability")["BPF"]["ok"] == loads


def test_each_source_has_its_own_rate():
    done = weave_record("--rate", "20", "--disk.sampling-frequency-hz", "200", "sleep", "1")
    reads = {line.split()[0]: int(line.split(" read ")[1].split()[0])
             for line in done.stderr.splitlines() if " times at " in line}
    assert 15 < reads["net"] < 30 and 100 < reads["disk"] < 250


def test_list_filters_and_says_what_is_missing():
    lines = run("perf-weave", "list", "net:::lo:rx:droppe").stdout.splitlines()
    assert [line.split()[:4] for line in lines[1:]] == [["net/rx_dropped", "lo", "packets", "yes"]]
    assert "disk/read_bytes" in run("perf-weave", "list", "*_bytes").stdout
    assert "rdma" in run("perf-weave", "list", "rdma").stdout
    assert "no counter matches" in run("perf-weave", "list", "zzz", status=1).stderr
