"""`perf weave query` and `export -o run.sqlite`. test_sql_manual.py has the manual's queries."""
import csv
import io
import json
import os
import sqlite3
from collections import Counter
from pathlib import Path

import kineto
import pytest
from fakes import needs_cuda, on_fake
from harness import (PROGRAMS, SHARED, needs_perf, needs_shared, record, report, run, weave_json,
                     weave_record)
from tables import ALL_REDUCE, query, values, write_rank


def exported(*inputs):
    run("perf-weave", "export", "-i", *inputs, "-o", "run.sqlite")
    return sqlite3.connect("run.sqlite")


def check_sums_against_the_report(path, flags=()):
    result = weave_json("report", path, *flags)

    def rows(sql):
        return set(values(sql, path, flags=flags))

    assert result["kernels"] and rows(
        "SELECT name, device, count(*), sum(duration_ns) FROM kernels GROUP BY 1, 2") == {
            (k["name"], k["device"], k["count"], k["total_ns"]) for k in result["kernels"]}
    assert rows("SELECT name, device, count(*), sum(bytes) FROM copies GROUP BY 1, 2") == {
        (c["kind"], c["device"], c["count"], c["bytes"]) for c in result["copies"]}
    for table, key in (("calls", "apis"), ("ranges", "ranges")):
        assert rows(f"SELECT name, count(*), sum(duration_ns) FROM {table} GROUP BY 1") == {
            (span["name"], span["count"], span["total_ns"]) for span in result[key]}
    assert rows("SELECT device, span_ns, busy_ns FROM devices") == {
        (device["id"], device["span_ns"], device["busy_ns"]) for device in result["devices"]}
    assert rows("SELECT device, replace(part, 'between', 'idle'), cause, sum(duration_ns) "
                "FROM gaps GROUP BY 1, 2, 3") == {
        (device["id"], part, cause["cause"], cause["ns"]) for device in result["devices"]
        for part in ("idle", "lead", "tail") for cause in device[part]}


@pytest.mark.parametrize("flags", [[], ["--time", "10%,60%"], ["--range", "forward"],
                                   ["--gpu", "0", "--pid", "10"]], ids=" ".join)
def test_sums_agree_with_the_report_under_each_filter(flags):
    check_sums_against_the_report(write_rank(0), flags)


@needs_perf
def test_sums_agree_with_the_report_of_a_recording(planted):
    check_sums_against_the_report(planted[0])


@needs_shared
@pytest.mark.parametrize("name", ["h100-bert-small.kineto.json.gz",
                                  "mi350x-training.rocprofv3.json.gz", "matmul.rpd",
                                  "h100-two-gpus.nsys.sqlite.gz", "mi300-jax-conv.xplane.pb",
                                  "a100-cloverleaf.nsys.sqlite.gz"])
def test_sums_agree_with_the_report_of_a_real_trace(name):
    check_sums_against_the_report(SHARED / "gpu-traces" / name)


@needs_shared
def test_real_traces_have_their_published_sizes_waits_and_operators():
    traces = SHARED / "gpu-traces"
    assert values("SELECT count(*), sum(bytes) FROM collectives WHERE name LIKE '%AllReduce%'",
                  traces / "nccl-with-sizes.kineto.json.gz") == [(15, 306_684_384)]
    assert (24, 20) in values("SELECT queue, awaited_queue FROM waits",
                              traces / "event-waits.kineto.json.gz")
    with open(traces / "h100-bert-small.kernel_summary.csv") as file:
        published = Counter()
        for row in csv.DictReader(file):
            published[row["Parent cpu_op"]] += 1000 * float(row["Kernel duration (µs)_sum"])
    assert dict(values("SELECT operator, sum(duration_ns) FROM kernels GROUP BY 1",
                       traces / "h100-bert-small.kineto.json.gz")) == pytest.approx(published, 1e-3)


def test_a_kernel_has_its_launch_and_what_is_unknown_is_null():
    lone = kineto.span("kernel", "lone", 5, 1, 0, 7, device=0, stream=7)
    (row,) = query("SELECT * FROM kernels", kineto.write("lone.json", [lone]))
    assert {name for name, value in row.items() if value is not None} <= {
        "name", "device", "queue", "pid", "start_ns", "end_ns", "duration_ns", "input"}
    assert values(
        "SELECT k.rank, k.host, k.pid, k.launch_tid, k.launch_ns, k.range, k.function, k.file, "
        "k.line, c.name, c.duration_ns FROM kernels k JOIN calls c USING (call_id) "
        "WHERE k.name = 'gemm' AND k.start_ns < 2e6 ORDER BY 1",
        write_rank(4, host="a"), write_rank(8, host="b")) == [
            (rank, host, 10, 10, 1_100_000, "forward", "forward", "model.py", 21,
             "cudaLaunchKernel", 2000) for rank, host in ((4, "a"), (8, "b"))]


@needs_perf
def test_samples_are_those_of_perf_script():
    record("-e", "cpu-clock/freq=999/", "-g", "--", PROGRAMS / "spin")
    lines = run("perf", "script", "-G", "-F", "tid,period,ip,sym").stdout.splitlines()
    stock = Counter((int(tid), int(period), name + "()")
                    for tid, period, _, name, *_ in map(str.split, lines) if "planted::" in name)
    assert stock and stock == Counter(
        values("SELECT tid, period, symbol FROM samples WHERE symbol LIKE 'planted::%'",
               "perf.data"))


@needs_perf
def test_samples_of_several_recordings_know_their_input():
    counts = []
    for name, rate in (("a.data", 499), ("b.data", 999)):
        record("-e", f"cpu-clock/freq={rate}/", "-o", name, "--", PROGRAMS / "spin")
        counts.append(len(run("perf", "script", "-F", "ip", "-i", name).stdout.split()))
    assert values("SELECT input, count(*) FROM samples GROUP BY 1", "a.data", "b.data") == list(
        enumerate(counts))


@needs_cuda
def test_waits_and_copies_of_a_cuda_job():
    weave_record("--no-cpu", "--no-gpu", "--", PROGRAMS / "torch-shaped-13", "train", 1,
                 env=on_fake("cuda"))
    queues = dict(values("SELECT name, queue FROM kernels", "perf.data"))
    compute, communication = queues["forward"], queues[ALL_REDUCE]
    assert values("SELECT w.kind, c.name, w.device, queue, awaited_device, awaited_queue "
                  "FROM waits w JOIN calls c USING (call_id) ORDER BY start_ns", "perf.data") == [
        ("queue_for_event", "cudaStreamWaitEvent", 0, communication, 0, compute),
        ("queue_for_event", "cudaStreamWaitEvent", 0, compute, 0, communication),
        ("host_for_event", "cudaEventSynchronize", None, None, 0, communication),
        ("host_for_queue", "cudaStreamSynchronize", None, None, 0, compute)]
    assert values("SELECT sum(bytes) FROM copies WHERE host_memory = 'pageable'",
                  "perf.data") == [(64,)]


def test_a_dispatchs_counters_join_its_kernel():
    Path("counter_collection.csv").write_text(
        "Correlation_Id,Dispatch_Id,Agent_Id,Queue_Id,Process_Id,Thread_Id,Kernel_Id,Kernel_Name,"
        "Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n"
        "1,1,Agent 2,1,5,5,1,add,SQ_WAVES,64,1001,1503\n"
        "2,2,Agent 3,1,5,5,2,multiply,SQ_WAVES,256,1001,1707\n"
        "3,3,Agent 2,1,5,5,1,add,SQ_WAVES,32,2003,2509\n")
    assert values("SELECT k.name, sum(value) FROM kernels k JOIN counters "
                  "USING (device, start_ns, end_ns) WHERE per_dispatch GROUP BY 1",
                  "counter_collection.csv") == [("add", 96), ("multiply", 256)]


JOINS = [
    "kernels a JOIN calls b USING (input, correlation_id)",
    "kernels a JOIN gaps b ON a.call_id = b.call_id",
    "kernels a JOIN calls b ON a.operator IS b.operator AND a.rank = b.rank",
    "kernels a LEFT JOIN ranges b ON b.name = a.range",
    "kernels a LEFT JOIN ranges b ON b.name = upper(a.range) COLLATE NOCASE",
    "kernels a LEFT JOIN ranges b ON a.launch_ns BETWEEN b.start_ns AND b.end_ns",
    "ranges a LEFT JOIN kernels b ON b.launch_ns BETWEEN a.start_ns AND a.end_ns",
    "kernels a JOIN kernels b ON a.start_ns < b.end_ns AND b.start_ns < a.end_ns",
    "kernels a LEFT JOIN gaps b ON b.launch_ns > a.start_ns - 0.5",
    "kernels a LEFT JOIN gaps b ON b.launch_ns <= a.launch_ns + 0.5",
    "kernels a LEFT JOIN calls b ON b.correlation_id = a.correlation_id * 1.0",
    "kernels a LEFT JOIN calls b ON b.correlation_id = a.correlation_id || ''",
    "kernels a LEFT JOIN calls b ON b.start_ns < a.start_ns || '' AND b.start_ns > a.bytes",
    "kernels a JOIN calls b ON b.call_id = a.call_id OR b.start_ns = a.end_ns + 10000",
    "kernels a JOIN calls b ON b.correlation_id IN (a.correlation_id, 1, NULL)",
]


def test_joins_give_what_plain_sqlite_gives_on_the_export():
    ranks = [write_rank(0), write_rank(1, late=200)]
    database = exported(*ranks)
    for join in JOINS:
        sql = f"SELECT a.input, a.start_ns, b.input, b.start_ns FROM {join} ORDER BY 1, 2, 3, 4"
        assert values(sql, *ranks) == database.execute(sql).fetchall() != [], join


def test_joins_are_not_quadratic():
    """Without indexes each of these would compare 10^10 pairs of rows, for an hour or so."""
    count = 100_000
    kineto.write("long.json", [
        event for i in range(count) for event in (
            kineto.span("user_annotation", "step", 10 * i + 10, 8),
            *kineto.launched("work", i + 1, 10 * i + 11, 10 * i + 14, 2))])
    joins = ["kernels JOIN calls USING (pid, correlation_id)",
             "ranges r JOIN kernels k ON k.pid = r.pid "
             "AND launch_ns BETWEEN r.start_ns AND r.end_ns",
             "kernels k LEFT JOIN ranges r ON r.start_ns < k.end_ns AND r.end_ns > k.start_ns",
             "kernels k LEFT JOIN calls c ON c.operator = k.operator",
             "ranges r, calls c, kernels k WHERE r.name = 'step' AND k.name = 'work' "
             "AND k.call_id = c.call_id AND c.start_ns BETWEEN r.start_ns AND r.end_ns"]
    sql = " UNION ALL ".join(f"SELECT count(*) AS n FROM {join}" for join in joins)
    done = run("perf-weave", "query", "--csv", "-i", "long.json", sql, timeout=60)
    assert done.stdout.split() == ["n", *[str(count)] * len(joins)]


@needs_perf
def test_the_export_has_the_same_tables(planted):
    database = exported(planted[0])
    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert database.execute("SELECT count(*) FROM kernels").fetchone() == (
        report(planted[0])["devices"][0]["dispatches"],)
    for table, in database.execute("SELECT name FROM sqlite_master").fetchall():
        sql = f"SELECT * FROM {table}"
        assert database.execute(sql).fetchall() == values(sql, planted[0])
    assert os.listdir() == ["run.sqlite"]


def check_names(sql, path, texts, shown):
    assert values(sql, path) == exported(path).execute(sql).fetchall() == [(one,) for one in texts]
    lines = run("perf-weave", "query", "-i", path, sql).stdout.splitlines()
    assert [line.strip() for line in lines] == ["name", *shown]
    rows = csv.reader(io.StringIO(run("perf-weave", "query", "--csv", "-i", path, sql).stdout))
    assert list(rows) == [["'" * one.startswith("=") + one] for one in ["name", *shown]]


def test_hostile_names_stay_text():
    names = ["'); DROP TABLE kernels; --", '=cmd|"x",y', "12", "esc\033[31m\nline"]
    trace = kineto.write("trace.json", [
        event for i, name in enumerate(names, 1)
        for event in kineto.launched(name, i, i, 9 * i, 1)])
    check_names("SELECT name FROM kernels ORDER BY start_ns", trace, names,
                [*names[:3], r"esc\x1b[31m\x0aline"])


def test_names_that_are_not_utf8_stay_text_and_stay_apart():
    names = [b"caf\xe9", b"caf\xe8", "café".encode(), b"\xc0\x80\xed\xa0\x80"]
    script = ("import ctypes, sys\nweave = ctypes.CDLL(sys.argv[1])\n"
              f"for name in {names}: weave.weave_mark(name)")
    weave_record("--no-cpu", "--", "/usr/bin/python3", "-c", script,
                 PROGRAMS.parent / "lib" / "libweave.so.1")
    texts = [name.decode(errors="backslashreplace") for name in names]
    check_names("SELECT name FROM marks a JOIN marks b USING (name) ORDER BY a.time_ns",
                "perf.data", texts, texts)


def test_each_kind_of_value_in_each_format():
    trace = write_rank(0)
    sql = "-- a comment\nSELECT -7 AS a, 2.5 AS a, NULL AS c, 'x y' AS text, x'00ff' AS bytes;"
    assert query(sql, trace) == [{"a": -7, "a:1": 2.5, "c": None, "text": "x y", "bytes": "00ff"}]
    assert run("perf-weave", "query", "-i", trace, sql, "--csv").stdout == (
        "a,a:1,c,text,bytes\n-7,2.5,,x y,00ff\n")
    assert run("perf-weave", "query", sql, "-i", trace).stdout == (
        "   a  a:1     c  text  bytes\n"
        "  -7  2.5  NULL  x y   00ff\n")
    assert query("SELECT 1 WHERE 0", trace) == []


@pytest.mark.parametrize("format", ["--json", "--csv", None])
def test_a_long_result_is_whole(format):
    sql = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 20001) SELECT i FROM n"
    text = run("perf-weave", "query", *filter(None, [format]), "-i", write_rank(0), sql).stdout
    numbers = ([row["i"] for row in json.loads(text)["rows"]] if format == "--json"
               else [int(word) for word in text.split() if word != "i"])
    assert numbers == list(range(1, 20002))


@pytest.mark.parametrize("sql, message", [
    ("SELEC 1", "syntax error"), ("SELECT * FROM kernel", "no such table: kernel"),
    ("SELECT time FROM kernels", "--schema"), ("SELECT 1; SELECT 2", "one SQL statement"),
    ("/* */", "empty"), ("SELECT abs(-9223372036854775808)", "overflow"),
    ("SELECT load_extension('./none')", "not authorized"),
    *((sql, "may only read") for sql in (
        "ATTACH 'new.db' AS other", "VACUUM INTO 'new.db'", "DELETE FROM kernels", "BEGIN",
        "DROP TABLE gaps", "CREATE TEMP TABLE mine (a)", "PRAGMA temp_store_directory = '.'"))])
def test_bad_sql_is_refused_with_the_reason(sql, message):
    done = run("perf-weave", "query", "--json", "-i", write_rank(0), sql, status=1)
    assert done.stdout == "" and message in done.stderr
    assert os.listdir() == ["rank0.json"]


@pytest.mark.parametrize("words", [
    [], ["-i", "a"], ["-i", "a", "a"], ["--json", "--csv", "SELECT 1"]])
def test_wrong_usage_exits_2(words):
    Path("a").touch()
    assert run("perf-weave", "query", *words, status=2).stdout == ""
