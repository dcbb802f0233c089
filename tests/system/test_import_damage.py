"""Imports traces as profilers really write them: malformed, cut off, and with impossible times."""
import gzip
import json
import random
import resource
import sqlite3
from pathlib import Path

import kineto
import pytest
import traces
from harness import by_name, report
from imports import check_scene, count_losses, places_of, query, refusal

ORIGIN = 5_000_000_000
HEAD, TAIL = b'{"traceEvents": [\n', b'\n], "host_name": "node1"}'
SCENE = [json.dumps(event).encode() for event in kineto.scene()]


def extra_operator(**changes):
    return json.dumps(kineto.span("cpu_op", "NAME", ORIGIN + 440, 5) | changes).encode()


def write(events, separator=b",\n", head=HEAD, tail=TAIL):
    Path("trace").write_bytes(head + separator.join(events) + tail)
    return "trace"


@pytest.mark.parametrize("separator", [b",\n", b","])
@pytest.mark.parametrize("place", [0, 2, len(SCENE)], ids=["first", "inside", "last"])
@pytest.mark.parametrize("name", [
    'make("ops", "DEF")\n(1)', 'f({"a": "b", "c": [1]})', '"', 'a"}b', 'x", "y', "List[\"int\"",
    r"C:\users\new", "ends in \\", "tab\there", '"]}', '{"name": "x"} }',
    '{"tools": [{"name": "a"}, {"name": "b"}]}', '{"a": "b", "ts": 3}', '[{"a": 1}], "b": 2'])
def test_a_name_that_was_not_escaped_keeps_its_event(name, place, separator):
    events = SCENE.copy()
    events.insert(place, extra_operator().replace(b"NAME", name.encode()))
    result = report(write(events, separator))
    check_scene(result)
    assert result["devices"][0]["host"] == "node1"
    assert query("trace", "SELECT name FROM operators") == [(name,)]


def test_a_repaired_kernel_keeps_its_launch_and_escapes_are_undone():
    events = [event.replace(b"relu", b'relu<"a">').replace(b"gemm", rb"\u00e9\ud83d\ude00\"\\")
              for event in SCENE]
    result = report(write(events))
    assert (set(by_name(result["kernels"])), result["uncorrelated"]) == ({'relu<"a">', 'é😀"\\'}, 0)
    assert f"the first at byte {Path('trace').read_bytes().rindex(events[-1])}" in result[
        "warnings"][0]


@pytest.mark.parametrize("args", [
    b'{"Description": , "size": 2}', b'{"a": nan, "b": -inf, "c": [1, , 2,],}',
    b'{"a": "\xb5\xfe"}', b'{"a": (1, 2), "b": two words}', b'{"a": "say "hi""}',
    b'{"a": ' + b"[" * 99 + b"]" * 99 + b"}"])
def test_odd_arguments_cost_nothing(args):
    events = [event.replace(b'"args": {"', b'"args": {"odd": ' + args + b', "') for event in SCENE]
    check_scene(report(write(events)))


@pytest.mark.parametrize("damage", [
    extra_operator()[:40],
    extra_operator()[:-30],
    extra_operator()[20:], b"\0" * 5000, b"Segmentation fault",
    extra_operator().replace(b"5000000440", b"50#0"), b"null",
    extra_operator(dur=-1),
    extra_operator(dur=2**63 / 1000),
    extra_operator(dur=1.7e15),
    extra_operator(ts=None),
    extra_operator(ts=-5),
    extra_operator(ts=0),
    extra_operator(ts=1.7e15), b'{"ph": "X", "args": {"dims": [[1, 2], [',
    extra_operator(cat="kernel", ts=0, dur=0),
    extra_operator(cat="kernel", ts=0, dur=ORIGIN),
    extra_operator(cat="gpu_memcpy", ts=3, dur=1),
    extra_operator(cat="kernel", ts=8e15),
    extra_operator(cat="kernel", dur=2**32 - 1),
    extra_operator(cat="kernel", ts=ORIGIN - 2 * 10**9),
    extra_operator(cat=None),
    extra_operator(ph="B"),
    extra_operator(cat="kernle", args={
        "stream": 7,
        "correlation": 1})], ids=range(24))
def test_a_bad_event_costs_only_itself_and_is_counted_with_its_offset(damage):
    result = report(write([*SCENE[:2], damage, *SCENE[2:]]))
    check_scene(result, lost=1)
    offset = len(HEAD) + len(SCENE[0]) + len(SCENE[1]) + 4
    assert result["losses"][0]["cause"].endswith(f"at byte {offset} of trace")


def test_damage_anywhere_in_a_large_trace_costs_only_the_events_that_it_is_in():
    chance, count = random.Random(1), 20_000
    events = [
        json.dumps(kineto.span("kernel", "k", ORIGIN + 10 * n, 5, 0, 7, dims=[[1], [2]])).encode()
        for n in range(count)]
    damaged = chance.sample(range(count), 500)
    for index in damaged:
        at = chance.randrange(len(events[index]))
        junk = chance.choice([b'"', b"\\", b"}", b"]", b"{", b"[", b",", b"\0", b"\xff", b""])
        events[index] = events[index][:at] + junk + events[index][at + chance.randrange(8):]
    kept = query(write(events), "SELECT count(*) FROM kernels WHERE duration_ns = 5000")[0][0]
    assert count - len(damaged) <= kept < count


@pytest.mark.parametrize("head, tail", [
    (b"[", b",\n"), (b"[", b"]"), (b"\xef\xbb\xbf" + HEAD, TAIL + b"\x1a"), (HEAD, b",]}"),
    (b'{"traceName": "C:\\a"b", "meta": {"x": oops no}, "traceEvents": [', b"]}\nDone.\n"),
    (b'{"INFO": [' + b'"line",' * 300_000 + b'""], "traceEvents": [', b"]}"),
    (b'{"meta": {"a": {"b": 1, "traceEvents": [', b"]}"),
    (b'{"dir": "C:\\", "traceEvents": [', b"]}"),
    (b'{"deviceProperties": [{"id": 0, "name": "a"b", "traceEvents": [', b"]}")], ids=range(9))
def test_whatever_is_around_the_events(head, tail):
    (device,) = report(write(SCENE, head=head, tail=tail))["devices"]
    assert (device["busy_ns"], places_of(device, "unknown")["load_batch"]) == (150_000, 280_000)


def test_utf16():
    Path("trace").write_text(Path(write(SCENE)).read_text(), encoding="utf-16")
    check_scene(report("trace"))


@pytest.mark.parametrize("cut", [1, 12, 40, len(extra_operator()) - 1])
def test_a_cut_off_trace_gives_what_precedes_the_cut(cut):
    result = report(write([*SCENE, extra_operator()[:cut]], tail=b""))
    check_scene(result, lost=1)
    assert f"is cut off at byte {Path('trace').stat().st_size}" in result["warnings"][0]


def many_kernels(count=20_000):
    return [
        (f"k{n % 7}", n + 3, 500_000 + 1000 * n, 500_000 + 1000 * n + 500) for n in range(count)]


def long_pytorch_trace():
    kernels = [
        kineto.span("kernel", name, start / 1000, 0.5, 0, 7)
        for name, _, start, _ in many_kernels()]
    return kineto.write("whole", kernels)


def long_nsight_trace():
    nsight = traces.Nsight()
    for name, number, start, end in many_kernels():
        nsight.work("KERNEL", number, start, end, demangledName=nsight.strings[name],
                    graphNodeId=None)
    return nsight.write("whole")


@pytest.mark.parametrize("write_whole", [long_pytorch_trace, long_nsight_trace])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_half_a_file_gives_about_half_of_its_kernels(write_whole, pack):
    content = pack(Path(write_whole()).read_bytes())
    Path("trace").write_bytes(content[:len(content) // 2])
    result = report("trace")
    assert 8000 < result["devices"][0]["dispatches"] < 12_000
    assert "cut off" in " ".join(result["warnings"])


def test_a_cut_off_xplane_or_rocprof_json_keeps_its_kernels():
    for whole, cut in ((traces.write_xplane("a"), 40), (traces.write_rocprof_json("b"), 100)):
        Path("trace").write_bytes(Path(whole).read_bytes()[:-cut])
        result = report("trace")
        assert result["devices"][0]["busy_ns"] == 150_000
        assert "cut off" in result["warnings"][0]


@pytest.mark.parametrize("start, end", [(0, 0), (0, 90_000), (30_000, 36 * 10**12), (-5, 7),
                                        (None, 9), (30_000, 20_000), (30_000, 2**62),
                                        (2**61, 2**61 + 5)])
def test_an_impossible_time_in_a_database_is_set_aside(start, end):
    nsight, rocpd = traces.Nsight(), traces.Rocpd()
    nsight.work("KERNEL", 1, start, end, demangledName=1)
    rocpd.dispatch(1, 1, start, end)
    for path in (nsight.write("a"), rocpd.write("b")):
        check_scene(report(path), lost=1)


def test_many_impossible_kernels_do_not_outvote_the_host():
    kernels = [extra_operator(cat="kernel", ts=1.7e15 + n) for n in range(4)]
    check_scene(report(write(SCENE + kernels)), lost=4)


def test_a_kernel_that_hangs_for_hours_is_believed_if_the_host_waited_for_it():
    events = [*kineto.launched("nccl", 1, 10, 20, 10**10),
              kineto.span("cuda_runtime", "cudaDeviceSynchronize", 30, 10**10)]
    assert report(kineto.write("trace", events))["devices"][0]["busy_ns"] == 10**13


def test_events_after_a_false_end_of_their_array_are_read():
    result = report(
        write([*SCENE[:2], b'{"ph": "i"}], "a": {"b": 1}',
               extra_operator(), *SCENE[2:]]))
    assert result["devices"][0]["busy_ns"] == 150_000
    assert count_losses(result) > 0


def test_a_database_that_lacks_its_last_few_bytes_says_so():
    Path("trace").write_bytes(Path(long_nsight_trace()).read_bytes()[:-100])
    result = report("trace")
    assert "is cut off at byte" in result["warnings"][0]
    assert set(by_name(result["kernels"])) == {"gemm", "relu", *(f"k{n}" for n in range(7))}


@pytest.mark.parametrize("pause_s", [2, 3000, 3 * 86400])
def test_a_long_pause_between_two_runs_is_no_impossible_time(pause_s):
    result = report(kineto.write("trace", kineto.scene(0) + kineto.scene(pause_s * 10**6)))
    assert (result["devices"][0]["dispatches"], count_losses(result)) == (4, 0)


@pytest.mark.parametrize("spell", [lambda us: f'"{us}.000"', lambda us: f"{us / 1e9:.9f}e9"])
def test_times_as_strings_or_with_exponents(spell):
    times = [event["ts"] for event in kineto.scene()]
    check_scene(report(write(
        event.replace(str(us).encode(), spell(us).encode()) for event, us in zip(SCENE, times))))


def test_times_with_more_digits_than_a_double_holds():
    kernel = b'{"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": %s, "dur": 0.2}'
    (device,) = report(write([kernel % b"1712000000000002.100",
                              kernel % b"1712000000000003.4"]))["devices"]
    assert (device["span_ns"], device["busy_ns"]) == (1500, 400)


@pytest.mark.parametrize("launcher, other", [(-1200, -3400), (2**22 + 5, 2**23 + 5), ("11", "12"),
                                             ("main", "worker"),
                                             (140245001234567, 140245009623175)])
def test_threads_stay_apart_whatever_their_ids(launcher, other):
    events = [event | ({} if event["cat"] == "kernel" else {"tid": launcher})
              for event in kineto.scene()]
    events.append(kineto.span("cuda_runtime", "cudaEventSynchronize", ORIGIN + 200, 100, tid=other))
    check_scene(report(kineto.write("trace", events)))


def test_a_kernel_that_outlasts_later_ones_of_its_stream_is_doubted():
    events = kineto.scene()
    assert not report(kineto.write("trace", events))["warnings"]
    events[1]["dur"] = 1_500_000
    assert "The longest is gemm, with 1.500 s" in report(kineto.write("trace",
                                                                      events))["warnings"][0]


@pytest.mark.parametrize("content, message", [
    (b'{"traceEvents": [{"ph": "X"', "cut off"),
    (b"[" * 10**6 + b"]" * 10**6, "no event"),
    (b'{"a":' * 10**6, "too deeply"),
    (gzip.compress(b'{"traceEvents": [' + b"{}," * 9999)[:-20], "cut off"),
    (b'{"schemaVersion": 1, "deviceProperties": [{"id"', "cut off"),
    (b'{"traceEvents": []}' * 2, "several traces"),
    (b"SQLite format 3\0", "cut off"),
    (gzip.compress(b"[" + b" " * 10**7) * 1000, "expands")], ids=range(8))
def test_a_bad_trace_is_refused_within_a_gibibyte(content, message):
    Path("trace").write_bytes(content)
    assert message in refusal(
        "trace", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30)))


def test_a_databases_own_sql_is_never_run():
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT"
    nsight = traces.Nsight()
    nsight.write("trace", f'CREATE VIEW ThreadNames AS {endless} i nameId, i globalTid FROM n')
    check_scene(report("trace"))

    del nsight.tables["TARGET_INFO_GPU"]
    nsight.write("trace", "CREATE TABLE TARGET_INFO_GPU (id, name AS (hex(id)));"
                 "INSERT INTO TARGET_INFO_GPU VALUES ('a')")
    assert report("trace")["devices"][0]["name"] == "device 0"


def test_a_database_with_a_write_ahead_log_is_read_and_left_alone():
    database = sqlite3.connect(traces.Nsight().write("trace", "PRAGMA journal_mode = WAL"))
    database.executescript("DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL")
    before = {path: path.read_bytes() for path in Path().glob("trace*")}
    result = report("trace")
    check_scene(result)
    assert "wal_checkpoint" in result["warnings"][0]
    assert {path: path.read_bytes() for path in Path().glob("trace*")} == before
    database.close()
