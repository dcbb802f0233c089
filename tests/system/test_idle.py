"""Idle causes, against stalls that a program planted and timed itself."""
import json
import os
import shutil
from pathlib import Path

import conda
import pytest
from harness import PROGRAMS, TOP, by_name, needs_perf, report, run, weave_json, weave_record
from stalls import blamed, check_stall, function_of, parse_stalls, places

pytestmark = needs_perf
STALLS = PROGRAMS / "stalls"


def plant(*mode, flags=(), before=(), program=STALLS, **options):
    return parse_stalls(weave_record(*flags, "--", *before, program, *mode, **options).stdout)


def only_device(*arguments):
    (device,) = weave_json("report", *arguments)["devices"]
    assert sum(cause["ns"] for cause in device["idle"]) == device["idle_ns"]
    assert all(
        sum(place["ns"] for place in cause["where"]) == cause["ns"] for cause in device["idle"])
    return device


@pytest.mark.parametrize("function, causes", [("spin_on_host", ["host_compute"]),
                                              ("take_a_nap", ["sleep"]),
                                              ("wait_for_lock", ["lock_wait"]),
                                              ("read_from_peer", ["network_wait"]),
                                              ("poll_the_peer", ["network_wait"]),
                                              ("poll_nothing", ["sleep"]),
                                              ("read_from_disk", ["disk_wait"]),
                                              ("next_batch", ["ipc_wait"])])
def test_each_stall_is_found_under_its_function(planted, function, causes):
    path, spent = planted
    device, stall = only_device(path), spent[function]
    if function == "read_from_disk":
        # A fast disk leaves much of a read's time to the CPU.
        assert blamed(device, function, *causes) > 0.5 * (stall.ns - stall.run_delay_ns)
        causes = [*causes, "host_compute"]
    assert stall.ns >= 200e6
    check_stall(device, spent, function, *causes)


@pytest.mark.parametrize("cause, function, other", [("lock_wait", "wait_for_lock", "hold_the_lock"),
                                                    ("ipc_wait", "next_batch", "decode_jpeg")])
def test_a_wait_names_what_its_waker_did(planted, cause, function, other):
    place = places(only_device(planted[0]), cause)[function]
    assert sum(b["ns"] for b in place["blocked_on"]
               if function_of(b) == other) == pytest.approx(place["ns"], rel=0.1)
    assert (place["blocked_on"][0]["pid"] == place["blocked_on"][0]["tid"]) == (cause == "ipc_wait")


def test_the_report_opens_with_the_largest_loss_and_needs_no_root(planted, as_nobody):
    for name in ("perf.data", "perf.data.weave"):
        shutil.copyfile(planted[0].parent / name, name)
    text = run(*as_nobody, "perf-weave", "report").stdout
    assert text.startswith("The launching thread blocks on I/O") and "\nGPU 0 was idle " in text
    assert "network_wait" in text and "lock_wait" in text


def test_filters_narrow_it(planted):
    path, spent = planted
    device = only_device(path, "--range", "take_a_nap")
    assert device["dispatches"] == 6 and device["idle"][0]["cause"] == "sleep"
    assert device["idle_ns"] == pytest.approx(spent["take_a_nap"].ns, rel=0.15)
    whole, halves = only_device(path), [
        only_device(path, "--time", time) for time in (",70%", "70%,")]
    for key in ("dispatches", "busy_ns", "idle_ns"):
        assert sum(half[key] for half in halves) == whole[key]
    loader = places(whole, "ipc_wait")["next_batch"]["blocked_on"][0]["pid"]
    narrowed = weave_json("report", path, "--pid", loader)
    assert narrowed["devices"] == [] and [p["pid"] for p in narrowed["processes"]] == [loader]
    assert only_device(path, "--gpu", 0) == whole
    for flag, value in (("--gpu", 7), ("--range", "none"), ("--pid", 1), ("--time", "1,2")):
        assert flag in run("perf-weave", "report", "-i", path, flag, value, status=1).stderr


def test_the_list_of_libraries_can_be_changed(planted):
    assert "clock_nanosleep" in " ".join(
        places(only_device(planted[0], "--keep-library", "libc.so*"), "sleep"))
    # With none of the user's frames left, the program's ranges name the time.
    named = places(only_device(planted[0], "--skip-library", "stalls"), "sleep")
    assert named["take_a_nap"]["file"] is None
    assert named["take_a_nap"]["ns"] == pytest.approx(planted[1]["take_a_nap"].ns, rel=0.1)


def test_stalls_far_shorter_than_the_sampling_period():
    spent = plant("brief")
    device = only_device("perf.data")
    for function in spent:
        check_stall(device, spent, function, "host_compute", tolerance=0.25)


@pytest.mark.parametrize("flags", [[], ["--no-process.bpf"]])
def test_stalls_that_are_made_of_many_short_waits(flags):
    spent = plant("many-waits", flags=flags)
    device = only_device("perf.data")
    check_stall(device, spent, "nap_often", "sleep")
    check_stall(device, spent, "ask_often", "ipc_wait")
    # To go to sleep and wake again is a noticeable part of so short a nap.
    check_stall(device, spent, "nap_very_briefly", "sleep", "host_compute")
    assert blamed(device, "nap_very_briefly", "sleep") > 0.5 * spent["nap_very_briefly"].ns


def test_starvation():
    spent = plant("starve")
    device = only_device("perf.data")
    assert blamed(device, "spin_on_host", "cpu_starved") == pytest.approx(
        spent["spin_on_host"].ns - spent["cpu"].ns, rel=0.15)
    check_stall(device, spent, "spin_on_host", "host_compute")


def test_a_stall_behind_a_deep_queue_costs_nothing_and_a_diff_shows_what_changed(planted):
    spent = plant("deep")
    device = only_device("perf.data")
    assert blamed(device, "take_a_nap", "sleep", "cpu_starved") < 4e6
    check_stall(device, spent, "spin_on_host", "host_compute")
    diff = json.loads(
        run("perf-weave", "report", "--json", "--diff", planted[0], "perf.data").stdout)
    assert by_name(diff["causes"], "cause")["ipc_wait"]["delta_ns"] == pytest.approx(
        -planted[1]["next_batch"].ns, rel=0.15)
    assert [(k["old_count"], k["new_count"]) for k in diff["kernels"]] == [(49, 58)]
    assert "gone" in run("perf-weave", "report", "--diff", planted[0], "perf.data").stdout


@pytest.mark.parametrize("before", [[], ["unshare", "--pid", "--fork"]])
def test_two_threads_on_two_queues(before):
    spent = plant("two", before=before)
    device = only_device("perf.data")
    check_stall(device, spent, "take_a_nap", "sleep")
    check_stall(device, spent, "spin_on_host", "host_compute")


def test_waiting_for_another_device():
    plant("dependency", env={**os.environ, "POCL_DEVICES": "pthread pthread"})
    first, second = report()["devices"]
    waited = by_name(second["idle"], "cause")["device_dependency"]["ns"]
    assert waited == pytest.approx(first["busy_ns"], rel=0.1)
    assert "device_dependency" not in by_name(first["idle"], "cause")


def test_compiling_is_a_named_call():
    spent = plant("compile")
    device = only_device("perf.data")
    assert by_name(device["idle"], "cause")["api_call"]["calls"][0]["name"] == "clBuildProgram"
    in_calls = sum(place["ns"] for place in places(device, "api_call").values())
    stall = spent["build_again"]
    assert in_calls >= 0.9 * (stall.ns - stall.run_delay_ns)


@pytest.mark.parametrize("flags, remedy", [(["--no-tracing.scheduling"], "--switch-events"),
                                           (["--call-graph", "none"], "--call-graph")])
def test_what_a_recording_cannot_show_is_unknown_with_its_remedy(flags, remedy):
    spent = plant("two", flags=flags)
    unknown = by_name(only_device("perf.data")["idle"], "cause")["unknown"]
    assert unknown["ns"] > 0.9 * spent["take_a_nap"].ns and remedy in unknown["remedies"][0]["text"]


def test_a_changed_binary_gets_a_warning_and_a_debug_file_or_symfs_gives_its_names():
    os.makedirs(f"root{os.getcwd()}")
    run("objcopy", "--only-keep-debug", STALLS, "names.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=names.debug", STALLS, "stalls")
    # With this option, the report has to unwind, and so needs the binary itself.
    plant("two", program="./stalls", flags=["--call-graph", "dwarf"],
          env={**os.environ, "LD_LIBRARY_PATH": str(TOP / "build" / "lib")})
    assert "take_a_nap" in places(only_device("perf.data"), "sleep")
    os.rename("stalls", f"root{os.getcwd()}/stalls")
    shutil.copy(PROGRAMS / "spin", "stalls")
    assert any("stalls has changed" in warning for warning in report()["warnings"])
    assert list(places(only_device("perf.data"), "sleep")) == ["[stalls]"]
    assert "take_a_nap" in places(only_device("perf.data", "--symfs", "root"), "sleep")


def test_a_binary_that_lived_only_in_a_container():
    os.mkdir("inside")
    plant(
        "two", program="inside/job",
        env={**os.environ, "LD_LIBRARY_PATH": str(TOP / "build" / "lib")}, before=[
            "unshare", "-m", "sh", "-c",
            f'mount -t tmpfs none inside; cp {STALLS} inside/job; exec "$@"', "-"])
    assert "take_a_nap" in places(only_device("perf.data"), "sleep")


def test_small_copies_of_the_stack_are_counted_as_truncated():
    plant("two", flags=["--call-graph", "dwarf,128", "-z"])
    result = report()
    assert result["truncated_stacks"] > 0.8 * result["unwound_stacks"] > 0


def test_where_perf_takes_the_stacks_launches_have_python_functions_from_3_12_on():
    script = TOP / "tests" / "programs" / "opencl_steps.py"
    spent = plant(script, flags=["--call-graph", "dwarf,32768"],
                  program=conda.environment("python=3.12") / "bin" / "python")
    for process in report()["processes"]:
        Path(f"/tmp/perf-{process['pid']}.map").unlink(missing_ok=True)
    device = only_device("perf.data")
    check_stall(device, spent, "augment", "host_compute")
    check_stall(device, spent, "rest", "sleep")
    assert list(places(device, "launch_latency")) == ["launch"]


def test_the_slow_rank_is_named():
    done = run("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 2, "--mca", "btl",
               "self,vader", "--mca", "oob_tcp_if_include", "lo", "perf-weave", "record", "-o",
               "run.%h.%r.data", PROGRAMS / "stalls-mpi", "ranks")
    assert "left to the first rank" in done.stderr
    files = [f"run.{os.uname().nodename}.{rank}.data" for rank in (1, 0)]
    result = weave_json("report", files[0], "-i", files[1])
    assert [(rank["rank"], rank["waited_for"])
            for rank in result["ranks"]] == [(0, False), (1, True)]
    assert "wait for rank 1" in result["findings"][0] and any("skew" in w
                                                              for w in result["warnings"])
    assert [row["name"] for row in result["network"]].count("lo") == 1
    assert result["kernels"][0]["count"] == 14
