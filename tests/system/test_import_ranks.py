"""Merges the traces of many ranks, and the windows of one."""
import csv
import json
import shutil
from pathlib import Path

import kineto
import pytest
import traces
from harness import report, run, weave_json
from imports import check_scene, places_of, query, refusal


def test_collectives_are_shown_apart_and_hosts_merge_by_wall_clock():
    for rank, (base, wait) in enumerate([(10**9, 900), (10**9 + 5000, 100)]):
        kineto.write(
            f"{rank}.json",
            kineto.launched("gemm", 1, 10, 20, 1000 - wait) +
            kineto.launched("ncclDevKernel_AllReduce", 2, 15, 1010 - wait, wait, 8),
            host_name=f"node{rank}", distributedInfo={"rank": rank}, baseTimeNanoseconds=base)
    result = weave_json("report", "0.json", "1.json")
    assert [(d["host"], d["busy_ns"], d["collective_ns"])
            for d in result["devices"]] == [("node0", 990000, 890000), ("node1", 990000, 90000)]
    assert "rank 1 on node1" in result["findings"][0]
    assert "assumed skew of 0" in result["warnings"][0]
    run("perf-weave", "export", "-i", "0.json", "1.json", "-o", "both.csv")
    assert [row["start_ns"] for row in csv.DictReader(open("both.csv"))
            if row["name"] == "gemm"] == ["10000", "15000"]


def rank_events(is_late, pid=10, collective="ncclDevKernel_AllReduce"):
    """A rank that is late loads its batch for 800 us, and the others then wait that long."""
    load = 800 if is_late else 10
    events = [
        *kineto.launched("gemm", 1, 0, 10, 100),
        kineto.span("python_function", "data.py(4): load_batch", 110, load),
        *kineto.launched(collective, 2, 110 + load, 120 + load, 1000 - load, 9)]
    return [event | ({} if event["cat"] == "kernel" else {"pid": pid, "tid": pid})
            for event in events]


def write_ranks(count, late, head=lambda rank: {"distributedInfo": {"rank": rank}}, **options):
    Path("job").mkdir()
    for rank in range(count):
        kineto.write(f"job/rank{rank}.json", rank_events(rank == late, **options), **head(rank))


@pytest.mark.parametrize("head", [
    lambda rank: {},
    lambda rank: {"distributedInfo": {"rank": rank}},
    lambda rank: {"distributedInfo": {"rank": rank}, "host_name": "node"},
    lambda rank: {"distributedInfo": {"rank": rank}, "host_name": f"node{rank}"}],
                         ids=["bare", "ranks", "containers of one host", "hosts"])
def test_a_folder_of_600_ranks_that_all_have_one_pid(head):
    write_ranks(600, 11, head)
    result = report("job")
    assert len(result["devices"]) == 600
    assert [rank["collective_ns"] for rank in result["ranks"]] == [
        200_000 if rank == 11 else 990_000 for rank in range(600)]
    assert "rank 11" in result["findings"][0]
    loads = sorted(places_of(device, "unknown")["load_batch"] for device in result["devices"])
    assert loads == [10_000] * 599 + [800_000]
    assert query("job", "SELECT DISTINCT pid, launch_tid FROM kernels") == [(10, 10)]


@pytest.mark.parametrize("collective", [
    "void vllm::cross_device_reduce_1stage<__nv_bfloat16, 2>(vllm::RankData*)",
    "void deep_ep::intranode::dispatch<8>(int4*)", "dpsk::ep::internode::combine(void*)"])
def test_collectives_that_are_not_nccl(collective):
    write_ranks(3, 1, collective=collective)
    assert "rank 1" in report("job")["findings"][0]


def test_other_files_in_the_folder_are_named_and_cost_nothing():
    write_ranks(3, 1)
    Path("job/config.json").write_text('{"layers": 12}')
    Path("job/rank3.json").write_text('{"traceEvents": [{"ph')
    Path("job/rank4.json").touch()
    Path("job/train.log").write_text("[rank0] start timestamp 1, end timestamp 2")
    Path("job/data").write_text("cats and dogs")
    traces.write_database("job/mlflow.db", {"runs": [{"id": 1}]})
    result = report("job")
    assert len(result["ranks"]) == 3
    for name in ("config.json", "rank3.json", "rank4.json", "mlflow.db"):
        assert name in " ".join(result["warnings"])
    assert "cut off" in refusal("job/rank0.json", "job/rank3.json")


@pytest.mark.parametrize("label, second_pid, second_device", [("[TP0{}] {}", 11, 1),
                                                              ("[TP0{}] {}", 10, 0),
                                                              ("{1}", 11, 1)])
def test_ranks_that_were_merged_into_one_file(label, second_pid, second_device):
    events = []
    for rank, (pid, device) in enumerate([(10, 0), (second_pid, second_device)]):
        for event in rank_events(rank == 1, pid):
            if event["cat"] == "kernel":
                event["pid"] = event["args"]["device"] = device
            events.append(event | {
                "pid": label.format(rank, event["pid"]),
                "ts": event["ts"] + 6 * rank})
    result = report(kineto.write("merged.json", events))
    assert [places_of(device, "unknown")["load_batch"] for device in result["devices"]] == [
        10_000, 800_000]
    assert {kernel["launch_latency"]["total_ns"] for kernel in result["kernels"]} == {10_000}


@pytest.mark.parametrize("head", [{}, {"distributedInfo": {"rank": 3}, "host_name": "node"}])
def test_two_windows_of_a_worker_are_one_rank_without_the_time_between_them(head):
    for window, origin in enumerate((5_000_000_000, 5_060_000_000)):
        kineto.write(f"{window}.json", kineto.scene(origin), **head)
    result = weave_json("report", "0.json", "1.json")
    (device,) = result["devices"]
    assert (device["dispatches"], device["busy_ns"], device["span_ns"]) == (4, 300_000, 910_000)
    assert not result["ranks"]
    assert "windows of 1 worker" in result["warnings"][0]


@pytest.mark.parametrize("again, message", [("./a.json", "more than once"), ("b.json", "repeats")])
def test_a_trace_that_is_named_twice_is_read_once(again, message):
    shutil.copy(kineto.write("a.json", kineto.scene(), distributedInfo={"rank": 0}), "b.json")
    result = weave_json("report", "a.json", again)
    check_scene(result)
    assert message in result["warnings"][0]


@pytest.mark.parametrize("host", ["node1", "node2"])
def test_an_input_may_begin_before_the_first_ones_clock(host):
    start = 1_700_000_000_000_000_000
    traces.Nsight(session_start=start).write("later.sqlite")
    traces.Nsight(200, host, start - 1_000_000).write("earlier.sqlite")
    done = run("perf-weave", "query", "--json", "-i", "later.sqlite", "earlier.sqlite", "--",
               "SELECT pid, start_ns FROM kernels WHERE name = 'gemm' ORDER BY 2")
    first, second = json.loads(done.stdout)["rows"]
    assert (first["pid"], second["pid"], second["start_ns"] - first["start_ns"]) == (200, 100,
                                                                                     10**6)
