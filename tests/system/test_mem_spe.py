"""`perf weave mem` on traces of Arm's SPE, compared with stock perf's decoding of them."""
import json
import random
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import run, weave_json
from spe import BRANCH, LOAD, PA_ENABLE, STORE, TS_ENABLE, Operation, Recording

RAM, CXL = 0x8000_0000, 0x4000_0000_0000
IOMEM = f"{RAM:x}-{2 * RAM - 1:x} : System RAM\n{CXL:x}-{2 * CXL - 1:x} : CXL Window 0\n"
IDLE, TRAINER, LOADER, LOADERS_THREAD = (0, 0), (700, 700), (800, 800), (800, 801)


def type_of(address):
    return "CXL Memory" if address >= CXL else "System RAM" if address else "N/A"


def job(has_context=False, **options):
    """Three threads that take turns on two CPUs."""
    recording = Recording(**options)
    for thread, name in (TRAINER, "trainer"), (LOADER, "loader"), (LOADERS_THREAD, "decoder"):
        recording.name_thread(*thread, name)
    recording.map_code(700, 0x400000, "/no/trainer")
    recording.map_code(800, 0x400000, "/no/loader")
    chance = random.Random(1)
    for cpu, threads in enumerate([(TRAINER, LOADER, TRAINER), (LOADERS_THREAD, TRAINER, LOADER)]):
        operations = []
        for turn, (old, new) in enumerate(zip((IDLE, *threads), threads), 1):
            recording.switch(cpu, turn * 1_000_000, old, new)
            operations += [
                Operation(chance.choice([LOAD, LOAD, STORE, BRANCH]), turn * 1_000_000 + 100 * step,
                          chance.choice([0, RAM, RAM, CXL + 64 * step]), chance.randrange(4, 900),
                          tid=new[1] if has_context else 0)
                for step in range(1, 1000 + 300 * turn)]
        recording.add_trace(cpu, operations)
    return recording


def save(recording):
    Path("perf.data").write_bytes(recording.as_file())
    Path("iomem").write_text(IOMEM)


def mem(*arguments):
    return weave_json("mem", "perf.data", "--iomem", "iomem", *arguments)


def stock_samples(*arguments):
    """Each load and store as stock perf decodes it: comm, pid, time, address and latency."""
    lines = run("perf", "script", "--itrace=M", "--ns", "-F", "comm,pid,time,weight,phys_addr",
                *arguments).stdout.splitlines()
    return [(comm, int(pid), time[:-1], int(address, 16), int(weight))
            for comm, pid, time, weight, address in map(str.split, lines)]


@pytest.mark.parametrize("has_context", [False, True])
def test_types_threads_and_times_are_stock_perfs(has_context):
    save(job(has_context))
    stock = stock_samples()
    result = mem()
    [event] = result["events"]
    assert len(stock) > 7000 and result["warnings"] == [] and not event["by_latency"]
    assert {row["type"]: row["count"] for row in event["types"]} == Counter(
        type_of(address) for *_, address, _ in stock)

    [event] = mem("--sort", "comm,pid,dso")["events"]
    assert {(row["type"], row["comm"], row["pid"]): row["count"] for row in event["rows"]
            } == Counter((type_of(address), comm, pid) for comm, pid, _, address, _ in stock)
    assert {(row["pid"], row["dso"]) for row in event["rows"]} == {(700, "trainer"),
                                                                   (800, "loader")}

    times = sorted(time for _, _, time, _, _ in stock)
    first, last = times[500], times[5000]
    [event] = mem("--time", f"{first},{last}")["events"]
    assert event["samples"] == sum(first <= time <= last for time in times)


def test_only_loads_have_a_latency():
    recording = Recording(min_latency=30)
    recording.add_trace(0, [Operation(LOAD, 10, CXL, 100), Operation(LOAD, 20, CXL, 300),
                            Operation(STORE, 30, CXL, 40), Operation(BRANCH, 40, latency=50)])
    save(recording)
    [event] = mem()["events"]
    [row] = event["types"]
    assert (row["count"], row["latency"]["count"], row["latency"]["mean"]) == (3, 2, 200)
    assert event["by_latency"] and [latency for *_, latency in stock_samples()] == [100, 300, 40]


def test_a_pipe_reads_as_the_file_does():
    recording = job()
    save(recording)
    piped = subprocess.run(["perf-weave", "mem", "--json", "-i", "-", "--iomem", "iomem", "--sort",
                            "comm"], input=recording.as_pipe(), capture_output=True, check=True)
    assert json.loads(piped.stdout)["events"] == mem("--sort", "comm")["events"]


@pytest.mark.usefixtures("our_perf_core")
def test_the_filter_of_perf_script_agrees():
    save(job())
    kept = stock_samples("--dlfilter", "weave-mem-type.so", "--dlarg", "CXL Memory", "--dlarg",
                         "iomem=iomem")
    assert {row["type"]: row["count"] for row in mem()["events"][0]["types"]
            }["CXL Memory"] == len(kept)


def test_losses_are_counted():
    truncated, collided = 1, 8
    recording = Recording()
    loads = [Operation(LOAD, ticks, RAM, 9) for ticks in range(10, 15)]
    recording.add_trace(0, loads, flags=truncated | collided, junk=b"\x17")
    recording.add_trace(0, [], flags=collided, junk=loads[0].packets(recording.config)[:24])
    save(recording)
    result = mem()
    assert result["events"][0]["samples"] == 4 and len(result["warnings"]) == 3
    assert {loss["cause"].split(" (")[0]: loss["count"] for loss in result["losses"]} == {
        "malformed samples": 2, "the trace's buffer was full": 1, "samples collided": 2}


@pytest.mark.parametrize("config, kind, arguments, remedy", [
    (TS_ENABLE, LOAD, [], "pa_enable=1"), (PA_ENABLE, LOAD, ["--sort", "pid"], "ts_enable=1"),
    (TS_ENABLE | PA_ENABLE, BRANCH, [], "has no load or store")])
def test_what_the_trace_lacks_is_an_error(config, kind, arguments, remedy):
    recording = Recording(config)
    recording.add_trace(0, [Operation(kind, 10, RAM, 9)])
    save(recording)
    done = run("perf-weave", "mem", "-i", "perf.data", "--iomem", "iomem", *arguments, status=1)
    assert done.stdout == "" and remedy in done.stderr
