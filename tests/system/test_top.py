"""`perf weave top`, in tmux and without a terminal."""
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import tmux
from harness import TOP, background, needs_perf, report, run, wait_until

pytestmark = needs_perf

SOURCE = TOP / "tests" / "programs" / "moving_stall.py"
JOB = [sys.executable, "-B", SOURCE]
QUICK_TOP = ["perf-weave", "top", "--interval", "500ms"]
# With this priority, the machine's other work changes no figure.
URGENT = ["nice", "-n", "-20"]
WAITING_JOB = "echo $PPID > top.pid; echo started; until [ -e end ]; do sleep 0.05; done; exit 7"


@pytest.fixture
def terminal():
    with tmux.shell() as shell:
        yield shell
        Path("end").touch()


def place(function):
    lines = SOURCE.read_text().splitlines()
    number = next(i for i, line in enumerate(lines, 1) if f"# where: {function}" in line)
    return f"in {function} (moving_stall.py:{number})"


def largest_cause(screen):
    return next((line for line in screen.splitlines() if line.startswith("  idle")), "")


def modes_of(terminal):
    return run("stty", "-g", "-F", terminal.value("pane_tty")).stdout


def is_restored(terminal, modes):
    flags = [terminal.value(name) for name in ("alternate_on", "cursor_flag", "wrap_flag")]
    return flags == ["0", "1", "1"] and modes_of(terminal) == modes


def exit_status(terminal):
    terminal.wait_for_prompt()
    terminal.type("echo", redirection="status=$?")
    return int(re.search(r"status=(\d+)", terminal.wait_until(
        lambda screen: re.search(r"status=\d", screen)))[1])


def test_the_screen_follows_the_stall_and_the_size(terminal):
    modes = modes_of(terminal)
    terminal.type(*URGENT, "perf", "weave", "top", "--", *JOB)
    screen = terminal.wait_until(lambda screen: place("load_batch") in largest_cause(screen))
    assert largest_cause(screen).endswith("asleep")
    assert re.search(r"^GPU 0  busy +\d+ %", screen, re.M), screen
    assert re.search(r"^  kernel +\d+ %  \d+ x forward$", screen, re.M), screen
    assert re.search(r"^Power .*\nNetwork .*\nDisk ", screen, re.M), screen
    assert re.search(r"^step \d+\n*\Z", screen, re.M), screen

    Path("move").touch()
    moved_at = time.monotonic()
    terminal.wait_until(lambda screen: place("augment") in largest_cause(screen))
    assert time.monotonic() - moved_at < 3

    terminal.resize(30, 8)
    terminal.wait_until(lambda screen: screen.splitlines()[0].endswith("q leaves")
                        and largest_cause(screen).endswith("..."))
    terminal.resize(120, 30)
    terminal.wait_until(lambda screen: len(screen.splitlines()[0]) == 120
                        and largest_cause(screen).endswith("computing on the host"))

    Path("end").touch()
    assert exit_status(terminal) == 7
    assert is_restored(terminal, modes)
    steps = re.findall(r"^step (\d+)$", terminal.history(), re.M)
    assert len(steps) > 10 and steps == [str(step) for step in range(len(steps))]


def idle_ns_in(device, function):
    return sum(where["ns"] for cause in device["idle"] for where in cause["where"]
               if where["function"] == function)


def shares_of(devices):
    span = sum(device["span_ns"] for device in devices)
    return {"busy": sum(device["busy_ns"] for device in devices) / span,
            **{function: sum(idle_ns_in(device, function) for device in devices) / span
               for function in ("load_batch", "augment")}}


def test_json_agrees_with_the_report():
    done = run(*URGENT, "perf-weave", "top", "--json", "--", *JOB, 45)
    assert "step 44\n" in done.stderr
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert all(one["end_ns"] == following["start_ns"] for one, following in zip(lines, lines[1:]))
    # The job starts and ends in the others.
    steady = [line for line in lines if line["kernels"]][1:-1]
    devices = [line["devices"][0] for line in steady]
    assert len(devices) >= 2

    run(*URGENT, "perf-weave", "record", "--", *JOB, 30)
    whole = report()
    (device,) = whole["devices"]
    assert shares_of(devices) == pytest.approx(shares_of([device]), rel=0.1)
    assert devices[-1]["step_ns"] == pytest.approx(whole["steps"]["median_ns"], rel=0.1)
    assert devices[-1]["step_is_guess"]
    kernels = [kernel for line in lines for kernel in line["kernels"]]
    assert sum(kernel["count"] for kernel in kernels) == 45
    assert sum(kernel["total_ns"] for kernel in kernels) / 45 == pytest.approx(
        whole["kernels"][0]["total_ns"] / 30, rel=0.1)

    for line, device in zip(steady, devices):
        assert device["span_ns"] == line["end_ns"] - line["start_ns"]
        assert sum(cause["ns"] for cause in device["idle"]) == pytest.approx(
            device["idle_ns"], rel=0.01)
        # The job has one queue, and copies next to nothing.
        assert 0.95 * device["busy_ns"] < line["kernels"][0]["total_ns"] <= device["busy_ns"]
        assert device["watts"] is None and not line["losses"]
        assert "lo" in [interface["name"] for interface in line["network"]]


def test_a_gpu_that_gets_no_more_work_keeps_its_cause():
    job = [sys.executable, SOURCE.with_name("python_stalls.py"), "wait_to_be_attached"]
    with background(*QUICK_TOP, "--json", "--", *job, stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE) as top:
        idle_intervals = 0
        while idle_intervals < 2:
            devices = json.loads(top.stdout.readline())["devices"]
            idle_intervals = idle_intervals + 1 if devices and devices[0]["busy_ns"] == 0 else 0
        top.communicate("\n")
    assert idle_ns_in(devices[0], "wait_to_be_attached") > 0.9 * devices[0]["span_ns"]
    assert top.returncode == 0


@pytest.mark.parametrize("way, status", [("q", 7), ("C-c", 130), ("SIGTERM", 143),
                                         ("SIGHUP", 129), ("C-z", 7)])
def test_each_way_out_restores_the_terminal(terminal, way, status):
    modes = modes_of(terminal)
    terminal.type(*QUICK_TOP, "--", "sh", "-c", WAITING_JOB)
    terminal.wait_for("q leaves", "\nstarted")
    assert terminal.is_full_screen() and modes_of(terminal) != modes
    if way.startswith("SIG"):
        os.kill(int(Path("top.pid").read_text()), signal.Signals[way])
    else:
        terminal.press(way)
    wait_until(lambda: is_restored(terminal, modes))

    if way == "C-z":
        terminal.wait_for("Stopped")
        terminal.type("fg")
        terminal.wait_for("q leaves")
    if way == "q":
        terminal.wait_for("\nstarted", "the command runs on")
    if status == 7:
        Path("end").touch()
    assert exit_status(terminal) == status
    assert is_restored(terminal, modes) and "\nstarted\n" in terminal.history()


def test_a_command_that_cannot_start_is_explained_on_the_ordinary_screen(terminal):
    modes = modes_of(terminal)
    terminal.type(*QUICK_TOP, "--", "./missing")
    terminal.wait_for("cannot run ./missing")
    assert exit_status(terminal) == 127
    assert is_restored(terminal, modes) and "cannot run ./missing" in terminal.screen()


def test_the_job_outlives_a_killed_top_and_loses_no_output(terminal):
    terminal.type(*QUICK_TOP, "--", "sh", "-c", WAITING_JOB.replace("exit 7", "expr 6 '*' 7"))
    terminal.wait_for("q leaves", "\nstarted")
    os.kill(int(Path("top.pid").read_text()), signal.SIGKILL)
    wait_until(lambda: not terminal.is_full_screen())
    Path("end").touch()
    terminal.wait_for("started\n", "42\n")


def test_output_and_names_stay_text_and_a_redirection_is_untouched(terminal):
    Path("job.sh").write_text(r"""
        printf '\033]2;by name\007' > /proc/$$/comm
        printf 'for the file \033[1m\n'
        read line || echo 'no input' > /dev/stderr
        head -c 1000000 /dev/zero | tr '\0' '\r' >&2
        printf '\n10%%\r\033[32m90%%\033[m\n\033]2;by output\007\n' >&2
        until [ -e end ]; do sleep 0.05; done""")
    terminal.type(*QUICK_TOP, "--", "sh", "job.sh", redirection="> file")
    screen = terminal.wait_for(r"(\x1b]2;by name\x07)", "\n90%\n" + r"\x1b]2;by output\x07")
    assert "No GPU work" in screen and not terminal.value("pane_title").startswith("by ")
    Path("end").touch()
    wait_until(lambda: not terminal.is_full_screen())
    assert exit_status(terminal) == 0
    assert "\nno input\n" in terminal.history()
    assert Path("file").read_text() == "for the file \033[1m\n"


def test_attaching_says_why_there_is_no_gpu_work_and_q_only_detaches(terminal):
    with background("sleep", 100) as job:
        terminal.type(*QUICK_TOP, "-p", job.pid)
        terminal.wait_for("No GPU work: no adapter is loaded", "weave run")
        terminal.press("q")
        wait_until(lambda: not terminal.is_full_screen())
        assert exit_status(terminal) == 0
        assert job.poll() is None


def test_without_a_terminal_it_prints_text_beside_the_jobs_stdout():
    done = run(*QUICK_TOP, "--", *JOB, 12)
    assert done.stdout == "".join(f"step {step}\n" for step in range(12))
    assert done.stderr.count("GPU 0  busy") >= 2 and place("load_batch") in done.stderr
    assert "\033" not in done.stderr and not os.listdir()


def test_a_reader_that_goes_away_ends_only_the_view():
    with background(*QUICK_TOP, "--json", "--", "sh", "-c", WAITING_JOB, stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE) as top:
        assert json.loads(top.stdout.readline())["devices"] == []
        top.stdout.close()
        assert any("the command runs on" in line for line in top.stderr)
        Path("end").touch()
        assert top.wait() == 7


@pytest.mark.parametrize("arguments, message", [
    (["--interval", "1ms", "true"], "between 500ms and 60s"),
    (["--interval", "soon", "true"], "soon"),
    (["-p", "1", "--", "true"], "either -p or a command")])
def test_wrong_usage(arguments, message):
    assert message in run("perf-weave", "top", *arguments, status=2).stderr
