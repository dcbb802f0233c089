"""Imports other profilers' traces, and compares the reports with the figures published for them."""
import collections
import csv
import gzip
import resource
import shutil
from pathlib import Path

import kineto
import perf_weave
import pytest
from harness import SHARED, by_name, needs_shared, report, run, weave_json

TRACES = SHARED / "gpu-traces"
HEADER = [
    "Kind", "Agent_Id", "Queue_Id", "Thread_Id", "Kernel_Name", "Correlation_Id", "Start_Timestamp",
    "End_Timestamp"]
# It has 16 digits, which is one more than a spreadsheet keeps.
START = 1550151853029637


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


def write_csv(path, rows, encoding="utf-8", **dialect):
    Path(path).parent.mkdir(exist_ok=True)
    with open(path, "w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)


def kernel_rows(time=str):
    return [
        HEADER, *([
            "KERNEL_DISPATCH", "Agent 4", 1, 77, 'k<a, "é">', n,
            time(START + 1000 * n),
            time(START + 1000 * n + 300)] for n in (1, 2, 3))]


@pytest.mark.parametrize("rows, dialect",
                         [(kernel_rows(), {"quoting": csv.QUOTE_NONNUMERIC}),
                          (kernel_rows(), {"delimiter": ";", "encoding": "utf-8-sig"}),
                          (kernel_rows(), {"delimiter": "\t", "encoding": "utf-16"}),
                          ([row[::-1] for row in kernel_rows()], {}),
                          ([["My run"], [], *kernel_rows("{:,}".format), [""] * 8], {}),
                          (kernel_rows("{:.15E}".format), {})])
def test_a_csv_folder_reads_the_same_however_it_was_saved(rows, dialect):
    write_csv("out/5_kernel_trace.csv", rows, **dialect)
    call_header = ["Domain", "Function", "Process_Id", "Thread_Id", *HEADER[-3:]]
    calls = [[
        "HIP_RUNTIME_API", "hipLaunchKernel", 5, 77, n, START + 1000 * n - 50, START + 1000 * n - 9]
             for n in (1, 2, 3)]
    write_csv("out/5_hip_api_trace.csv", [call_header, *calls])
    (kernel,) = report("out")["kernels"]
    assert (kernel["name"], kernel["total_ns"],
            kernel["launch_latency"]["total_ns"]) == ('k<a, "é">', 900, 150)


SHORT_HEADER = "Agent_Id,Kernel_Name,Start_Timestamp,End_Timestamp"


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r"])
def test_csv_cells_may_span_lines_and_be_padded(line_break):
    lines = [SHORT_HEADER, '1,"a\nb",10,11', "", '1,\xa0"c,d" ,="20",1\xa0020']
    Path("trace.csv").write_bytes(line_break.join(lines).encode())
    kernels = report("trace.csv")["kernels"]
    assert {kernel["name"]: kernel["total_ns"] for kernel in kernels} == {"a\nb": 1, "c,d": 1000}


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("row, message", [('1,"k,3,4', "a quote is never closed"),
                                          ("1,k,3", "3 values under 4 columns"),
                                          ("1,k,3,4.5", "End_Timestamp is '4.5'")])
def test_csv_errors_name_the_line(line_break, row, message):
    Path("trace.csv").write_bytes(line_break.join([SHORT_HEADER, "1,k,1,2", "", row]).encode())
    assert f"line 4: {message}" in run("perf-weave", "report", "-i", "trace.csv", status=1).stderr


@pytest.mark.parametrize("time", ["{:.5E}".format, lambda ns: ns // 10 * 10])
def test_rounded_timestamps_are_refused(time):
    write_csv("trace.csv", kernel_rows(time))
    assert "rounded" in run("perf-weave", "report", "-i", "trace.csv", status=1).stderr


@pytest.mark.parametrize("content, message",
                         [(b'{"traceEvents": [{"ph": "X"', "cut off"),
                          (b'{"a": 1}', "not a perf.data"),
                          (b"[" * 10**6 + b"]" * 10**6, "too deeply"),
                          (gzip.compress(b'{"traceEvents": []}' * 1000)[:-20], "cut off"),
                          (b"SQLite format 3\0", "rocpd"),
                          (gzip.compress(b"[" + b" " * 10**7) * 1000, "expands")], ids=range(6))
def test_a_bad_trace_is_refused_within_a_gibibyte(content, message):
    Path("trace").write_bytes(content)
    done = run("perf-weave", "report", "-i", "trace", status=1,
               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30)))
    assert message in done.stderr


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
