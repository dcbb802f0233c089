"""Persistent memory that the guest's kernel really has, by memmap= on its command line."""
from pathlib import Path

import pytest
from harness import PROGRAMS, mem_table, perf_release, run, weave_json

PAGES = 3000

pytestmark = pytest.mark.usefixtures("our_perf_core")


@pytest.fixture(scope="module")
def touch_pmem(tmp_path_factory):
    if not Path("/dev/pmem0").exists():
        pytest.skip("no /dev/pmem0: boot with --pmem, on a kernel that has its driver")
    folder = tmp_path_factory.mktemp("pmem")
    run("mkfs.ext4", "-qF", "-b", "4096", "/dev/pmem0")
    run("mount", "-o", "dax", "/dev/pmem0", folder)
    try:
        (folder / "file").write_bytes(bytes(PAGES * 4096))
        yield [PROGRAMS / "touch-pages", PAGES, folder / "file"]
    finally:
        run("umount", folder)


@pytest.mark.kernel_dependent
@pytest.mark.skipif(perf_release() < (5, 14), reason="this perf has no --dlfilter")
def test_record_then_report(touch_pmem):
    done = run("perf", "script", "record", "mem-phys-addr", "-o", "perf.data", *touch_pmem)
    assert "minor-faults" in done.stderr
    table = mem_table(run("perf", "script", "report", "mem-phys-addr").stdout)
    kept = run("perf", "script", "-F", "ip,sym,phys_addr", "--dlfilter", "weave-mem-type.so",
               "--dlarg", "Persistent Memory").stdout.splitlines()
    assert len(set(kept)) == PAGES and all("touch_each_page" in line for line in kept)
    assert table["Persistent Memory"] == len(kept) and table["System RAM"] > 0

    [event] = weave_json("mem", "perf.data", "--sort", "node")["events"]
    assert {"type": "System RAM", "count": table["System RAM"], "node": 0} in event["rows"]


def test_one_step(touch_pmem):
    table = mem_table(run("perf", "script", "mem-phys-addr", *touch_pmem).stdout)
    # As in perf's own table, what perf wrote twice counts twice.
    assert PAGES <= table["Persistent Memory"] <= 2 * PAGES
