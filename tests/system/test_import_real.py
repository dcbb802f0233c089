"""Imports real traces, and compares the reports with the figures published for them."""
import collections
import csv
import shutil

import perf_weave
import pytest
from harness import by_name, needs_shared, report, weave_json
from imports import TRACES, causes_of, places_of, query


@needs_shared
@pytest.mark.parametrize("gpu", ["mi300", "h100"])
def test_pytorch_traces_give_the_published_times(gpu):
    result = report(TRACES / f"{gpu}-bert-small.kineto.json.gz")
    published = {
        row["type"]: float(row["time ms"]) * 1e6
        for row in csv.DictReader((TRACES / f"{gpu}-bert-small.gpu_timeline.csv").open())}
    (device,) = result["devices"]
    assert [device[key] for key in ("busy_ns", "idle_ns", "span_ns")] == pytest.approx(
        [published[key] for key in ("busy_time", "idle_time", "total_time")], rel=0.001)
    sums = collections.Counter()
    for row in csv.DictReader((TRACES / f"{gpu}-bert-small.kernel_summary.csv").open()):
        sums[row["Kernel name"]] += float(row["Kernel duration (µs)_sum"]) * 1000
    ours = {item.get("name"): item["total_ns"] for item in result["kernels"]}
    assert ours == pytest.approx(
        {name: ns
         for name, ns in sums.items() if not name.startswith("Memcpy")}, rel=0.001)
    assert result["uncorrelated"] == 0
    assert {"api_call", "launch_latency"} < set(by_name(device["idle"], "cause"))


@needs_shared
def test_rocprofv3_json_under_any_name():
    shutil.copyfile(TRACES / "mi350x-training.rocprofv3.json.gz", "perf.data")
    result = report()
    (device,) = result["devices"]
    assert (device["dispatches"], device["busy_ns"], device["span_ns"]) == (43915, 4233112334,
                                                                            15122023494)
    assert sum(kernel["total_ns"] for kernel in result["kernels"]) == 4441741378
    assert len(set(perf_weave.open().dispatches()["queue"])) == 5


@needs_shared
def test_csv_samples_of_different_runs_do_not_join():
    folder = TRACES / "rocprofv3-csv"
    rows = list(csv.DictReader((folder / "kernel_trace.csv").open()))
    alone = report(folder / "kernel_trace.csv")
    assert sum(k["total_ns"] for k in alone["kernels"]) == sum(
        int(r["End_Timestamp"]) - int(r["Start_Timestamp"]) for r in rows)
    result = report(folder)
    assert result["uncorrelated"] == sum(kernel["count"]
                                         for kernel in result["kernels"]) > len(rows)
    assert "hipMalloc" in by_name(result["apis"])
    assert "before hipLaunchKernel" in by_name(result["marks"])
    assert "to_device" in by_name(result["copies"], "kind")
    assert by_name(result["counters"])["SQ_WAVES"]["total"] > 0


@needs_shared
@pytest.mark.parametrize("name, expected", [
    ("a100-cloverleaf.nsys.sqlite.gz", [(0, 1312, 303_795_463, 342_407_810)]),
    ("h100-two-gpus.nsys.sqlite.gz", [(0, 1721, 962_890_247, 969_447_605)]),
    ("two-gpus-training.nsys.sqlite.gz", [(0, 1993, 273_817_787, 299_848_812),
                                          (1, 2017, 267_275_916, 298_661_551)]),
    ("matmul.rpd", [(2, 29, 183_918_056, 2_964_070_817)]),
    ("mi300-jax-conv.xplane.pb", [(0, 0, 889_028, 27_867_728), (7, 25, 3_586_493, 15_761_301)])])
def test_devices_are_as_busy_as_published(name, expected):
    devices = report(TRACES / name)["devices"][:len(expected)]
    assert [(d["id"], d["dispatches"], d["busy_ns"], d["span_ns"]) for d in devices] == expected


@needs_shared
def test_kernels_join_the_calls_of_their_own_process():
    assert report(TRACES / "h100-two-gpus.nsys.sqlite.gz")["uncorrelated"] == 1810
    assert report(TRACES / "two-gpus-training.nsys.sqlite.gz")["started_before_launch"] == 0
    copies = report(TRACES / "matmul.rpd")["copies"]
    assert {c["kind"]: c["count"] for c in copies} == {"to_host": 53, "to_device": 2, "fill": 1}


@needs_shared
def test_cloverleaf_has_causes_and_functions():
    (device,) = report(TRACES / "a100-cloverleaf.nsys.sqlite.gz")["devices"]
    causes = causes_of(device)
    assert causes.get("unknown", 0) < 0.1 * device["idle_ns"]
    # The file's own tables give this much off the CPU in write() and fclose() while kernels ran.
    assert causes["disk_wait"] == 10_910_934 + 148_515
    assert next(iter(places_of(device, "disk_wait"))) == "hydro"
    assert next(iter(places_of(device, "api_call"))).startswith("clover_exchange")


@needs_shared
def test_jax_is_not_blamed_for_stopping_its_profiler():
    for device in report(TRACES / "mi300-jax-conv.xplane.pb")["devices"]:
        assert device["lead_ns"] + device["tail_ns"] < 50e6


@needs_shared
def test_collective_sizes_waits_and_steps_are_kept():
    assert query(
        TRACES / "nccl-with-sizes.kineto.json.gz",
        "SELECT count(*), sum(bytes) FROM collectives WHERE name LIKE '%AllReduce%'") == [
            (15, 306_684_384)]
    assert query(TRACES / "event-waits.kineto.json.gz",
                 "SELECT queue, awaited_queue FROM waits WHERE queue != awaited_queue") == [
                     (24, 20)]
    steps = query(TRACES / "resnet50-slow-loader.kineto.json.gz",
                  "SELECT round(duration_ns / 1e6) FROM ranges WHERE name LIKE 'ProfilerStep%'")
    assert len(steps) == 6 and all(149 <= ms <= 159 for (ms,) in steps)


@needs_shared
def test_real_ranks():
    ranks = [TRACES / f"two-of-128-ranks.{rank}.json.gz" for rank in (0, 1)]
    assert [rank["collective_ns"] for rank in weave_json("report", *ranks)["ranks"]] == [
        396_199_000, 379_053_000]
    assert query(ranks[0], "SELECT world_size FROM inputs") == [(128,)]
    assert "rank 7" in report(TRACES / "dlrm-8-ranks")["findings"][0]
    assert query(TRACES / "dlrm-8-ranks",
                 "SELECT rank, count(*) FROM collectives GROUP BY 1") == [(n, 8) for n in range(8)]
