"""perf weave mem, perf's script entries and the dlfilter."""
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (PROGRAMS, SHARED, TOP, background, mem_table, needs_perf, needs_shared, record,
                     run, wait_until, weave_json)

GUEST = SHARED / "mem" / "pmem-guest.data"
TOUCH = PROGRAMS / "touch-pages"
FILTER = ["perf", "script", "-F", "phys_addr", "--dlfilter", "weave-mem-type.so"]

pytestmark = pytest.mark.usefixtures("our_perf_core")


def types(path, *arguments):
    [event] = weave_json("mem", path, *arguments)["events"]
    return {row["type"]: row["count"] for row in event["types"]}


def stock_table():
    environment = {name: value for name, value in os.environ.items() if name != "PERF_EXEC_PATH"}
    return run("perf", "script", "report", "mem-phys-addr", env=environment).stdout


def record_touches(pages):
    return run("perf", "script", "record", "mem-phys-addr", "-N", "-o", "perf.data", TOUCH, pages)


@needs_shared
@pytest.mark.parametrize("name, kind", [
    ("pmem-guest", "Persistent Memory"), ("as-cxl", "CXL Memory"),
    ("as-pmem-kmem", "Persistent Memory"), ("as-soft-reserved", "Soft Reserved")])
def test_published_maps(name, kind):
    iomem = SHARED / "mem" / f"{name}.iomem"
    assert types(GUEST, "--iomem", iomem) == {kind: 3000, "System RAM": 1023, "N/A": 2}
    kept = run(*FILTER, "--dlarg", kind, "--dlarg", f"iomem={iomem}", "-fi", GUEST).stdout.split()
    assert len(kept) == 3000 and all(0x40000000 <= int(at, 16) <= 0x4fffffff for at in kept)


@needs_shared
def test_real_maps_parse():
    maps = list((SHARED / "iomem").iterdir())
    assert maps and all(sum(types(GUEST, "--iomem", path).values()) == 4025 for path in maps)


@needs_shared
@pytest.mark.parametrize("save", [
    lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: ("$ sudo cat /proc/iomem\n" + re.sub("(?m)^", "> ", text)).encode(),
    lambda text: re.sub("(?m)^ *", "\n\t", text).encode(),
    lambda text: text.replace(" ", "\xa0").encode(),
    lambda text: re.sub(r"\w+-\w+ :", lambda found: found[0].upper(), text).rstrip().encode(),
], ids=["windows", "powershell", "mail", "reindented", "html-mail", "upper-case"])
def test_map_as_people_save_it(save):
    clean = SHARED / "mem" / "as-cxl.iomem"
    Path("saved").write_bytes(save(clean.read_text()))
    for layout in ([], ["--tree"]):
        command = ["perf-weave", "mem", "-i", GUEST, *layout, "--iomem"]
        assert run(*command, "saved").stdout == run(*command, clean).stdout


@needs_shared
def test_tree():
    shown = run("perf-weave", "mem", "--tree", "-i", GUEST, "--iomem",
                SHARED / "mem" / "as-pmem-kmem.iomem").stdout
    assert list(mem_table(shown).items())[:3] == [
        ("40000000-4fffffff : Persistent Memory", 3000), ("  40000000-4fffffff : dax0.0", 3000),
        ("    40000000-4fffffff : System RAM (kmem)", 3000)]


@needs_shared
@pytest.mark.parametrize("arguments, cause", [
    (["-i", GUEST], "another host"),
    (["-i", GUEST, "--iomem", SHARED / "mem" / "read-without-root.iomem"], "sudo cat /proc/iomem"),
    (["-i", GUEST, "--iomem", "missing"], "No such file"),
    (["-i", GUEST, "--iomem", GUEST], "line 1"),
    (["-i", SHARED / "perf" / "lpd-sleep.data"], "--phys-data")])
def test_refusals_name_the_cause(arguments, cause):
    done = run("perf-weave", "mem", *arguments, status=1)
    assert done.stdout == "" and cause in done.stderr


@pytest.mark.parametrize("arguments", [["--sort", "colour"], ["--time", "5"], ["--time", "2,1"],
                                       ["--interval", "0"], ["--tree", "--sort", "pid"]])
def test_wrong_usage(arguments):
    assert arguments[0] in run("perf-weave", "mem", *arguments, status=2).stderr


@needs_perf
@pytest.mark.parametrize("flags", [[], ["-g"], ["-z"]], ids=" ".join)
def test_same_table_as_the_stock_script(flags):
    record("-e", "minor-faults", "-c", "1", "-d", "--phys-data", "-m", "4M", *flags, TOUCH, 5000)
    ours, stock = run("perf", "script", "report", "mem-phys-addr").stdout, stock_table()
    assert mem_table(ours)["System RAM"] >= 5000
    assert ours.splitlines()[3:] == stock.splitlines()[3:]
    assert ours.split()[:6] == stock.split()[:6]


@needs_perf
def test_sorting_finds_the_planted_faults():
    run("perf", "weave", "mem", "record", "-o", "perf.data", "-e", "minor-faults", "-c1",
        TOUCH, 5000)
    [event] = weave_json("mem", "perf.data", "--sort", "type,comm,pid,dso,symbol,node")["events"]
    pid = int(run("perf", "script", "-F", "pid").stdout.split()[0])
    # Stock perf's count includes any sample that it wrote twice, and so must ours.
    touches = [line for line in run("perf", "script", "-F", "addr,ip,sym").stdout.splitlines()
               if "touch_each_page" in line]
    assert len(set(touches)) == 5000
    top = event["rows"][0]
    assert top.pop("node") in (0, 1, None)
    assert top == {"type": "System RAM", "count": len(touches), "comm": "touch-pages", "pid": pid,
                   "dso": "touch-pages", "symbol": "touch_each_page"}

    times = run("perf", "script", "--ns", "-F", "time").stdout.replace(":", "").split()
    window = f"{times[100]},{times[2099]}"
    assert sum(types("perf.data", "--time", window).values()) == sum(
        float(times[100]) <= float(time) <= float(times[2099]) for time in times)


@needs_perf
def test_side_file_travels_with_its_own_recording_only():
    assert "recording the physical addresses of" in record_touches(100).stderr
    assert weave_json("mem")["map"] == "perf.data.weave"
    record_touches(200)
    assert weave_json("mem", "perf.data.old")["map"] == "perf.data.old.weave"

    # This stands for another machine, whose RAM has another name.
    side = Path("perf.data.weave").read_bytes()
    shutil.copy("perf.data", "moved.data")
    Path("moved.data.weave").write_bytes(side.replace(b"System RAM", b"Slower RAM"))
    slower = types("moved.data")["Slower RAM"]
    assert len(run(*FILTER, "--dlarg", "Slower RAM", "-i", "moved.data").stdout.split()) == slower

    for content, cause in [(side, "another recording"), (side[:-3], "cut off")]:
        Path("perf.data.old.weave").write_bytes(content)
        result = weave_json("mem", "perf.data.old")
        assert result["map"] == "/proc/iomem" and cause in result["warnings"][0]


@needs_perf
def test_dlfilter_refuses_an_unknown_type():
    record_touches(10)
    done = run(*FILTER, "--dlarg", "CXL", status=None)
    assert done.returncode != 0 and "'CXL Memory'" in done.stderr


@needs_perf
def test_live_form_reports_after_ctrl_c():
    with background("perf", "script", "mem-phys-addr", "sh", "-c",
                    f"{TOUCH} 3000; touch touched; exec sleep 600",
                    stdout=subprocess.PIPE, start_new_session=True) as perf:
        wait_until(Path("touched").exists)
        os.killpg(perf.pid, signal.SIGINT)
        assert sum(mem_table(perf.stdout.read()).values()) > 0


@needs_perf
def test_perfs_other_scripts_keep_working():
    listed = run("perf", "script", "-l").stdout
    assert re.search(r"mem-phys-addr .*perf-weave", listed) and listed.count("mem-phys-addr") == 1
    assert "gpu-timeline" in listed and "syscall-counts" in listed
    record("-g", "-e", "cpu-clock", PROGRAMS / "spin")
    assert "planted::heavy" in run("perf", "script", "report", "stackcollapse").stdout
    assert json.loads(run("perf", "script", "report", "gpu-timeline", "--json").stdout)["cpu"]
    assert (TOP / "build" / "perf-core" / "perf-archive").exists()


@needs_perf
def test_a_user_who_may_not_sample_addresses_keeps_the_last_recording(as_nobody):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("this machine lets every user sample physical addresses")
    run(*as_nobody, "sh", "-c", "echo earlier > perf.data")
    done = run(*as_nobody, "perf-weave", "mem", "record", "true", status=1)
    assert "may not sample physical addresses; use sudo" in done.stderr
    assert Path("perf.data").read_text() == "earlier\n"
