"""The reader against published counts, and against stock perf on recordings made here."""
import collections
import json
import re
import shutil
import subprocess
from pathlib import Path

import perf_weave
import pytest
from harness import PROGRAMS, SHARED, needs_perf, needs_shared, record, report, run, weave_json

SPIN = PROGRAMS / "spin"
CLOCK = ["-e", "cpu-clock/freq=999/"]
EXPECTED = json.loads((SHARED / "perf" / "expected.json").read_text()) if SHARED.is_dir() else {}


def stock_samples(path="perf.data"):
    stats = run("perf", "report", "--stats", "-i", path).stdout
    return int(re.search(r"SAMPLE events: +(\d+)", stats)[1])


def functions(result):
    return {f["name"]: f["samples"] for f in result["cpu"][0]["functions"]}


@needs_shared
@pytest.mark.parametrize("name", EXPECTED or ["none"])
def test_published_counts(name):
    info = weave_json("info", SHARED / "perf" / name)
    per_event = [event["samples"] for event in info["events"] if event["samples"]]
    assert info["samples"] == EXPECTED[name]["samples"]
    assert per_event == EXPECTED[name].get("per_event", per_event)
    assert any("damaged" in w for w in info["warnings"]) == name.endswith("compressed2.pipe.data")
    assert report(SHARED / "perf" / name)["events"] == info["events"]


@needs_perf
@pytest.mark.parametrize("flags", [
    CLOCK, [*CLOCK, "-z"], [*CLOCK, "--threads"], [*CLOCK, "--threads", "-z"], [*CLOCK, "-g"],
    [*CLOCK, "--call-graph", "dwarf,2048", "-d", "--phys-data", "--data-page-size"],
    ["-e", "{cpu-clock,minor-faults}:S"], [*CLOCK, "-e", "sched:sched_switch"],
], ids=" ".join)
def test_agrees_with_stock_perf(flags):
    record(*flags, "--", SPIN)
    info = weave_json("info")
    assert info["samples"] == stock_samples() > 0 and info["warnings"] == []
    assert [event["name"] for event in info["events"]] == [
        name for name in run("perf", "evlist").stdout.splitlines() if not name.startswith("#")]


@needs_perf
@pytest.mark.parametrize("flags", [[], ["-g"], ["--call-graph", "dwarf,2048"]], ids=" ".join)
def test_members_of_a_sampled_group_get_the_samples_that_perf_script_gives_them(flags):
    record("-e", "{cpu-clock,page-faults}:S", *flags, "--", PROGRAMS / "touch-pages", 20000)
    lines = run("perf", "script", "-G", "-F", "period,event,ip").stdout.splitlines()
    stock = [(event.removesuffix(":"), int(period), int(ip, 16))
             for period, event, ip in map(str.split, lines)]
    totals = {name: (sum(event == name for event, _, _ in stock),
                     sum(period for event, period, _ in stock if event == name))
              for name, _, _ in stock}
    assert len(totals) == 2 and totals["page-faults"][1] > 10000

    result = report()
    for events in (result["events"], weave_json("info")["events"]):
        assert {event["name"]: (event["samples"], event["period"]) for event in events} == totals
    assert {profile["event"]: (profile["samples"],
                               sum(function["period"] for function in profile["functions"]))
            for profile in result["cpu"]} == totals
    columns = perf_weave.open().samples()
    assert sorted(zip(columns["event"], columns["period"], columns["ip"])) == sorted(stock)


@needs_perf
@pytest.mark.parametrize("flags", [["-o", "-"], ["-o", "-", "-z"], []], ids=" ".join)
def test_reads_from_a_pipe(flags):
    with open("perf.data", "wb") as out:
        subprocess.run(["perf", "record", "-qNB", *CLOCK, "-o", "file.data", *flags, SPIN],
                       stdout=out, check=True)
    path = "perf.data" if flags else "file.data"
    piped = json.loads(run("sh", "-c", f"cat {path} | perf-weave report --json -i -").stdout)
    stock = run("perf", "script", "-F", "ip", "-i", path).stdout.split()
    assert piped["events"][0]["samples"] == len(stock) > 0 and piped == report(path)


@needs_perf
def test_top_functions_agree_with_stock_perf():
    record(*CLOCK, "--", SPIN)
    stock = collections.Counter(run("perf", "script", "-F", "ip,sym").stdout.split()[1::2])
    ours = functions(report())
    assert ours["planted::heavy()"] == stock["planted::heavy"] > 0
    assert ours["planted::light()"] == stock["planted::light"] > 0


@needs_perf
def test_changed_binary_gets_a_warning_not_wrong_names(monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    shutil.copy(SPIN, "program")
    run("perf", "record", "-N", "-o", "perf.data", *CLOCK, "./program")
    assert "planted::heavy()" in functions(report())
    shutil.copy(PROGRAMS / "unit-tests", "program")
    result = report()
    assert {f["name"] for f in result["cpu"][0]["functions"] if "program" in f["file"]} == {None}
    assert any("not named" in warning for warning in result["warnings"])


@needs_perf
def test_unfinished_file_gives_its_samples_and_a_warning():
    record(*CLOCK, "--", SPIN)
    whole = Path("perf.data").read_bytes()
    end = int.from_bytes(whole[40:48], "little") + int.from_bytes(whole[48:56], "little")
    Path("killed.data").write_bytes(whole[:48] + bytes(8) + whole[56:end])
    info = weave_json("info", "killed.data")
    assert (info["samples"], info["events"][0]["name"]) == (stock_samples(), "cpu-clock")
    assert "never finished" in info["warnings"][0] and info["losses"]


@needs_perf
def test_names_stay_text_in_the_terminal():
    shutil.copy(SPIN, "\x1b[2Jspin")
    record(*CLOCK, "--", "./\x1b[2Jspin")
    for arguments in (["report"], ["info"], ["report", "--json"]):
        shown = run("perf-weave", *arguments).stdout
        assert "[2Jspin" in shown and "\x1b" not in shown
