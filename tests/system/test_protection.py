"""A recorder in trouble must not harm the job, the disk or other people's files."""
import contextlib
import os
import signal
import stat
import subprocess
from pathlib import Path

import pytest
from harness import PROGRAMS, background, by_name, needs_perf, report, run, weave_record
from launches import EMITTER, kernel_count, pid_of_child, record_launches, wait_for_launches

pytestmark = needs_perf
SUDO_BY_NOBODY = {"SUDO_UID": "65534", "SUDO_GID": "65534"}


@contextlib.contextmanager
def small_disk(size):
    os.mkdir("small")
    run("mount", "-t", "tmpfs", "-o", f"size={size}", "none", "small")
    try:
        yield Path("small")
    finally:
        run("umount", "--lazy", "small")


def stock_perf_calls(path):
    return run("perf", "script", "-G", "-i", path).stdout.count(":api_call:")


def test_a_killed_recorder_keeps_all_but_the_last_two_seconds():
    with record_launches(seconds=4) as recorder:
        wait_for_launches(recorder, 3000)
        recorder.kill()
        wait_for_launches(recorder, 4000)
    assert stock_perf_calls("perf.data.partial") >= kernel_count("perf.data.partial") >= 1000
    weave_record("true")
    assert not list(Path("/sys/fs/cgroup").glob(f"**/perf-weave.{recorder.pid}*"))


def test_a_killed_perf_keeps_all_but_the_last_two_seconds():
    with record_launches(seconds=4) as recorder:
        wait_for_launches(recorder, 3000)
        os.kill(pid_of_child(recorder, "perf"), signal.SIGKILL)
        wait_for_launches(recorder, 4000)
        assert recorder.wait(60) == 1
        assert "perf was killed" in recorder.stderr.read()
    assert kernel_count("perf.data.partial") == kernel_count() >= 1000


def test_a_stopped_perf_does_not_hold_up_the_end():
    with record_launches() as recorder:
        wait_for_launches(recorder, 500)
        os.kill(pid_of_child(recorder, "perf"), signal.SIGSTOP)
        recorder.terminate()
        recorder.wait(60)
        assert "perf" in recorder.stderr.read().split("transport: shm")[1]
    assert report()["apis"][0]["count"] >= 500


def test_a_job_that_forks_does_not_wait_for_a_stopped_recorder():
    with background("perf-weave", "record", "sh", "-c", f"echo; read go; {EMITTER} forks",
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait(60) == 0
    assert by_name(report()["marks"])["child"]["count"] == 50


@pytest.mark.parametrize("transport", ["shm", "uprobes", "side"])
def test_the_recording_ends_before_the_disk_is_full(transport):
    with small_disk("4M") as disk:
        done = weave_record("--transport", transport, "-o", disk / "perf.data", EMITTER, "launches",
                            20000, 2)
        assert done.stdout.splitlines()[-1].startswith("40000 ")
        assert "nearly full disk" in done.stderr
        assert os.statvfs(disk).f_bavail > 0
        assert 0 < report(disk / "perf.data")["apis"][0]["count"] < 40000


def test_a_disk_that_someone_else_fills_costs_at_most_two_seconds():
    with small_disk("64M") as disk:
        (disk / "perf.data").write_text("earlier")
        with record_launches("-o", disk / "perf.data", seconds=4) as recorder:
            wait_for_launches(recorder, 3000)
            run("dd", "if=/dev/zero", f"of={disk}/filler", "bs=1M", status=1)
            wait_for_launches(recorder, 4000)
            assert recorder.wait(60) == 1
            assert "No space left" in recorder.stderr.read()
        assert (disk / "perf.data").read_text() == "earlier"
        assert kernel_count(disk / "perf.data.partial") >= 1000
        assert stock_perf_calls(disk / "perf.data.partial") >= 1000


@pytest.mark.parametrize("ending", ["_exit", "exec"])
def test_finished_work_survives_an_abrupt_end(ending):
    weave_record(PROGRAMS / "deep-launches", 100, ending)
    assert kernel_count() == 100 and not report()["losses"]


def test_work_that_never_ran_is_a_counted_loss():
    said = weave_record(PROGRAMS / "deep-launches", 100, "unfinished").stderr
    (loss,) = report()["losses"]
    assert (loss["stream"], loss["count"]) == ("gpu_dispatch", 100) and "100 lost" in said


@pytest.mark.parametrize("name", ["perf.data.partial", "perf.data.partial.weave"])
def test_a_planted_link_is_not_followed(name):
    Path("victim").write_text("precious")
    os.symlink("victim", name)
    weave_record("true", status=None)
    assert Path("victim").read_text() == "precious"


def test_files_are_made_with_the_users_rights_where_root_has_none(as_nobody):
    """Like root on NFS, this root may neither override permissions nor give files away."""
    os.mkdir("home", 0o700)
    os.chown("home", 65534, 65534)
    run("setpriv", "--bounding-set=-dac_override,-dac_read_search,-chown,-fowner", "perf-weave",
        "record", "-o", "home/perf.data", "emitter", "known", env={**os.environ, **SUDO_BY_NOBODY})
    assert kernel_count("home/perf.data") == 200
    assert {(file.stat().st_uid, stat.S_IMODE(file.stat().st_mode))
            for file in Path("home").iterdir()} == {(65534, 0o600)}
