"""Imports one planted scene in every format, and what each format holds beyond it."""
import gzip
import lzma
import os
import subprocess
import zipfile
from pathlib import Path

import kineto
import pytest
import traces
from harness import by_name, report, run, weave_json
from imports import causes_of, check_scene, count_losses, places_of, query, refusal

WRITERS = {
    "pytorch": lambda path: kineto.write(path, kineto.scene()),
    "nsight": traces.Nsight().write,
    "rocpd": traces.Rocpd().write,
    "rpd": traces.write_rpd,
    "rocprof json": traces.write_rocprof_json,
    "rocprof json, sorted": lambda path: traces.write_rocprof_json(path, sort_keys=True, indent=1),
    "xplane": traces.write_xplane,
    "xla json": traces.write_xla_json}
every_format = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)


@every_format
@pytest.mark.parametrize("layers", [0, 1, 2], ids=["plain", "gzipped", "gzipped twice"])
def test_a_trace_reads_from_a_file_a_folder_or_a_pipe(write, layers):
    content = Path(write("plain")).read_bytes()
    for _ in range(layers):
        content = gzip.compress(content)
    Path("run/plugins/profile/today").mkdir(parents=True)
    path = Path("run/plugins/profile/today/perf.data")
    path.write_bytes(content)
    check_scene(report(path))
    check_scene(report("run"))
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == content

    text = run("perf-weave", "report", "-i", path).stdout.replace(str(path), "standard input")
    assert run("sh", "-c", f"cat {path} | perf-weave report -i -").stdout == text
    assert run("sh", "-c", f"perf-weave report -i - < {path}").stdout == text
    os.mkfifo("fifo")
    with subprocess.Popen(["cp", path, "fifo"]):
        check_scene(report("fifo"))


@every_format
def test_the_environment_is_never_passed_on(write):
    path = write("trace")
    for output in ("out.sqlite", "out.html", "out.pftrace", "out.csv"):
        run("perf-weave", "export", "-i", path, "-o", output)
        assert traces.SECRET.encode() not in Path(output).read_bytes()
    for verb in ("report", "info"):
        assert traces.SECRET not in str(weave_json(verb, path))


@pytest.mark.parametrize("name", ["pytorch", "rpd", "xplane", "xla json"])
def test_the_function_that_the_gpu_waited_for_is_named(name):
    result = report(WRITERS[name]("trace"))
    assert places_of(result["devices"][0], "unknown")["load_batch"] == 280_000
    assert "280 us on the host, in load_batch" in result["findings"][0]


@pytest.mark.parametrize("content, message", [
    (b"NVIDIA Tegra Profiler Report 2025@1@1", "nsys export --type sqlite trace"),
    (b"NVR\0\1\2", "Nsight Compute"),
    (lzma.compress(b"{}"), "xz -dc trace"),
    (b'"Index","KernelName","BeginNs","EndNs"\n', "rocprofv3"),
    (b"Start (ns),Duration (ns),Name\n", "nsys stats"),
    (b"\n\2\x08\1" * 9, "Perfetto"),
    (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    (b'[{"name": "mul", "ph": "X", "ts": 1, "dur": 2, "pid": "CUDA functions"}]', "torch.profiler"),
    (b'{"schema": "1.0.2", "nodes": []}', "execution trace"),
    (b'{"a": 1}', "no traceEvents"),
    (b"", "is empty"),
    (gzip.compress(b"\n"), "is empty"),
    (b'```json\n{"traceEvents": []}', "text before its JSON"),
    (b"Dear reader", "nor a trace that we read")], ids=range(14))
def test_what_we_do_not_read_is_named(content, message):
    Path("trace").write_bytes(content)
    assert message in refusal("trace")


def test_other_databases_and_archives_are_named():
    assert "nvprof" in refusal(traces.write_database("a", {"StringTable": [{"_id_": 1}]}))
    assert "not a trace of Nsight" in refusal(traces.write_database("b", {"notes": [{"id": 1}]}))
    assert "rocpd convert" in refusal(traces.Rocpd(version="4.1.0").write("c"))
    with zipfile.ZipFile("d", "w") as archive:
        archive.writestr("trace.json", "{}")
    assert "unzip d" in refusal("d")


@pytest.mark.parametrize("call, kernel", [("xpu_runtime", "kernel"), ("cuda_driver", "kernel"),
                                          ("mtia_runtime", "mtia_ccp_events"),
                                          ("privateuse1_runtime", "kernel"), ("Runtime", "Kernel")])
def test_pytorch_on_other_accelerators(call, kernel):
    names = {"cuda_runtime": call, "kernel": kernel}
    events = [event | {"cat": names.get(event["cat"], event["cat"])} for event in kineto.scene()]
    check_scene(report(kineto.write("trace", events)))


def test_pytorch_keeps_operators_modules_lines_and_sizes():
    launch, kernel = kineto.launched("ncclDevKernel_AllReduce", 1, 10, 20, 100)
    kernel["args"] |= {"In msg nelems": 1000, "dtype": "BFloat16", "graph id": 5}
    kineto.write("trace", [
        kineto.span("user_annotation", "sync", 1, 30),
        kineto.span("python_function", "train.py(12): step", 2, 28),
        kineto.span("python_function", "nn.Module: Linear_0", 3, 26),
        kineto.span("python_function", "<built-in method to of Tensor object at 0x7f00>", 4, 24),
        kineto.span("cpu_op", "c10d::allreduce_", 5, 22), launch, kernel,
        kineto.span("user_annotation", "here", 6, 0) | {"ph": "i"},
        kineto.span("gpu_user_annotation", "sync", 20, 900, 0, 7)],
                 distributedInfo={"rank": 1, "world_size": 4})
    assert query("trace", "SELECT range, function, file, line, module, operator, bytes, graph_id "
                 "FROM kernels") == [("sync", "step", "train.py", 12, "nn.Module: Linear_0",
                                      "c10d::allreduce_", 2000, 5)]
    assert query("trace", "SELECT name FROM marks") == [("here",)]
    assert query("trace", "SELECT rank, world_size FROM inputs") == [(1, 4)]
    assert query("trace", "SELECT function FROM stacks WHERE function LIKE '<%'") == [
        ("<built-in method to of Tensor object>",)]


def late_kernel_and_another_gpu(*evidence):
    """b starts late, 850 us after x has ended on the other GPU."""
    other = kineto.launched("x", 2, 130, 150, 4000, 8)
    other[1]["pid"] = other[1]["args"]["device"] = 1
    events = [*kineto.launched("a", 1, 100, 110, 10), *other, *evidence,
              *kineto.launched("b", 5, 140, 5000, 10)]
    return causes_of(report(kineto.write("trace", events))["devices"][0])


@pytest.mark.parametrize("evidence, waited_ns", [
    ([], 0),
    ([kineto.span("cuda_runtime", "cudaStreamWaitEvent", 90, 1)], 0),
    ([kineto.span("cuda_runtime", "cudaStreamWaitEvent", 135, 1)], 4_008_000),
    ([kineto.span("cuda_sync", "Stream Wait Event", 135, 1, 0, 7, device=0, stream=7, correlation=4,
                  wait_on_stream=8, wait_on_cuda_event_record_corr_id=3)], 4_008_000)],
                         ids=["none", "a wait before other work", "a call", "a record"])
def test_a_dependency_is_claimed_only_on_evidence(evidence, waited_ns):
    assert late_kernel_and_another_gpu(*evidence).get("device_dependency", 0) == waited_ns


def test_nsight_says_what_a_queue_waited_for():
    nsight = traces.Nsight()
    nsight.launch("x", 3, 430_000, 440_000, 900_000, device=1, stream=8)
    nsight.work("CUDA_EVENT", 4, 0, 0, device=1, stream=8, eventId=6)
    nsight.work("SYNCHRONIZATION", 5, 0, 0, syncType=2, eventId=6)
    nsight.launch("b", 6, 450_000, 910_000, 920_000)
    assert causes_of(report(nsight.write("trace"))["devices"][0])["device_dependency"] == 430_000


def test_pauses_inside_a_graph_are_graph_gaps_in_each_format():
    starts = (500_000, 522_000, 544_000)
    nsight, rocpd = traces.Nsight(), traces.Rocpd()
    nsight.call("cudaGraphLaunch_v10000", 3, 480_000)
    rocpd.region("HIP_RUNTIME_API", "hipGraphLaunch", 480_000, 485_000, 3)
    events = [
        *kineto.scene(0),
        kineto.span("cuda_runtime", "cudaGraphLaunch", 480, 5, correlation=3)]
    for node, start in enumerate(starts):
        nsight.work("KERNEL", 3, start, start + 20_000, demangledName=1, graphNodeId=9 << 32 | node)
        rocpd.dispatch(1, 3, start, start + 20_000, graph=9)
        events.append(
            kineto.span("kernel", "k", start / 1000, 20, 0, 7, correlation=3, **{"graph id": 9}))
    for path in (nsight.write("a"), rocpd.write("b"), kineto.write("c", events)):
        assert causes_of(report(path)["devices"][0])["graph_gap"] == 4000
        assert query(path, "SELECT count(*) FROM kernels WHERE graph_id = 9") == [(3,)]


def test_nsight_counts_a_graph_that_it_timed_as_a_whole():
    nsight = traces.Nsight()
    nsight.work("GRAPH_TRACE", 3, 470_000, 570_000, graphId=4)
    result = report(nsight.write("trace"))
    assert by_name(result["kernels"])["CUDA graph 4"]["total_ns"] == 100_000
    assert "--cuda-graph-trace=node" in result["warnings"][0]


@pytest.mark.parametrize("call, caller, cause", [
    ("pthread_cond_wait", "load", "lock_wait"), ("pread64", "load", "disk_wait"),
    ("recvfrom", "load", "network_wait"), ("nanosleep", "load", "sleep"),
    ("write", "std::__basic_file<char>::xsputn", "disk_wait"), ("poll", "load", "unknown")])
def test_nsights_scheduling_and_stacks_give_causes(call, caller, cause):
    nsight = traces.Nsight()
    nsight.switch(1, 1)
    nsight.sleep(130_000, 330_000, call, [caller, "load", "main"])
    nsight.switch(340_000, 0, state=1)
    nsight.switch(350_000, 1)
    for number, time in enumerate(range(335_000, 410_000, 20_000), 1):
        nsight.add("COMPOSITE_EVENTS", id=number, start=time, globalTid=nsight.thread)
        nsight.callchain("SAMPLING_CALLCHAINS", number, ["decode", "main"])
    (device,) = report(nsight.write("trace"))["devices"]
    assert causes_of(device) == {cause: 200_000, "host_compute": 80_000, "cpu_starved": 10_000,
                                 "api_call": 5000, "launch_latency": 5000}
    assert places_of(device, cause) == {"load": 200_000}
    assert places_of(device, "host_compute")["decode"] >= 70_000


def test_nsights_copies_ranges_and_message_sizes():
    nsight = traces.Nsight()
    nsight.work("MEMCPY", 0, 20_000, 30_000, bytes=64, copyKind=1, srcKind=0)
    nsight.work("MEMSET", 0, 30_000, 40_000, bytes=8)
    nsight.collective(5000, 16_000, 4096)
    nsight.range(-500, 9000, "aten::mm, op_id = 7")
    nsight.range(300, None, "here", kind=34)
    nsight.range(400, None, "never ended")
    result = report(nsight.write("trace"))
    check_scene(result, lost=1)
    assert query("trace", "SELECT name, bytes, host_memory FROM copies") == [
        ("to_device", 64, "pageable"), ("fill", 8, None)]
    assert query("trace", "SELECT name, duration_ns, bytes FROM ranges") == [
        ("aten::mm", 9000, None), ("ncclAllReduce", 11_000, 4096)]
    assert list(by_name(result["marks"])) == ["here"]
    assert list(by_name(result["apis"])) == ["cudaLaunchKernel"]


def test_rocpd_has_ranges_copies_and_dispatches_that_its_views_would_hide():
    rocpd = traces.Rocpd()
    rocpd.region("MARKER_CORE_RANGE_API", "roctxThreadRangeA", 120_000, 400_000, message="load")
    rocpd.mark(9000, "begin")
    rocpd.copy(20_000, 30_000, 4096)
    rocpd.region("HIP_RUNTIME_API", "hipModuleLaunchKernel", 440_000, 450_000, 7)
    rocpd.region("HSA_CORE_API", "hsa_signal_store_screlease", 445_000, 446_000, 8, parent=7)
    rocpd.dispatch(99, 8, 470_000, 480_000)
    result = report(rocpd.write("trace"))
    assert places_of(result["devices"][0], "unknown")["load"] == 280_000
    assert (result["copies"][0]["bytes"], result["marks"][0]["name"]) == (4096, "begin")
    assert query("trace", "SELECT name, pid, launch_tid, launch_name FROM kernels")[-1] == (
        "kernel 99", 100, 101, "hipModuleLaunchKernel")
    assert query("trace", "SELECT name, identity FROM devices") == [("Test GPU", "0000:41:00.0")]


@pytest.mark.parametrize("in_one_table", [False, True])
def test_rocpd_runs_that_were_merged_keep_their_own_ids(in_one_table):
    first, second = traces.Rocpd(), traces.Rocpd("2c-3d", 200, 1)
    second.tables["info_kernel_symbol"][0]["display_name"] = "other"
    tables = first.named_tables() | second.named_tables()
    if in_one_table:
        tables = {name[:-len("_0a_1b")]: rows + tables[name.replace("0a_1b", "2c_3d")]
                  for name, rows in first.named_tables().items()}
    assert query(traces.write_database("trace", tables),
                 "SELECT pid, device, name, launch_tid FROM kernels WHERE correlation_id = 1 "
                 "ORDER BY 1") == [(100, 0, "gemm", 101), (200, 1, "other", 201)]


def test_rocpd_runs_of_several_hosts_must_be_named_one_by_one():
    first, second = traces.Rocpd(), traces.Rocpd("2c-3d")
    second.tables["info_node"][0]["hostname"] = "node2"
    merged = traces.write_database("trace", first.named_tables() | second.named_tables())
    assert "several hosts" in refusal(merged)
    devices = weave_json("report", first.write("a"), second.write("b"))["devices"]
    assert [(d["host"], d["span_ns"]) for d in devices] == [("node1", 450_000), ("node2", 450_000)]


def test_a_counter_value_that_is_no_number_is_counted_as_lost():
    check_scene(report(traces.write_rocprof_json("a", [("SQ_WAVES", [float("nan")])])), lost=2)


def test_a_counters_instances_become_one_value_for_each_dispatch():
    counters = [("SQ_WAVES", [1, 2]), ("GRBM_COUNT", [50, 60]), ("VALUBusy", [10, 30])]
    rocpd = traces.Rocpd()
    for counter in counters:
        rocpd.count(*counter)
    for path in (rocpd.write("a"), traces.write_rocprof_json("b", counters)):
        assert query(path, "SELECT c.name, value FROM kernels k JOIN counters c USING (start_ns) "
                     "WHERE k.name = 'relu' ORDER BY 1") == [("GRBM_COUNT", 60), ("SQ_WAVES", 3),
                                                             ("VALUBusy", 20)]
        assert count_losses(report(path)) == 0
