"""Records with perfs that are old, broken or lack a library, and with the one of the bundle.

Scripts around this machine's perf stand in for them. The 5.10 guest has a real old one.
"""
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import PROGRAMS, TOP, by_name, needs_perf, report, run, weave_json, weave_record
from transports import check_known

pytestmark = needs_perf
EMITTER = PROGRAMS / "emitter"
PERF = shutil.which("perf")
SPIN = ["sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"]

UBUNTU_WRAPPER = 'echo "WARNING: perf not found for kernel $(uname -r)" >&2; exit 2'
WITHOUT_LIBTRACEEVENT = f"""
case "$*" in
version*) {PERF} "$@" | grep -v libtraceevent
    echo '         libtraceevent: [ OFF ]  # HAVE_LIBTRACEEVENT'; exit ;;
*sched:*|*weave*:*) echo 'libtraceevent is necessary for tracepoint support' >&2; exit 129 ;;
esac
exec {PERF} "$@"
"""


def without_options(*options):
    """A perf that neither lists nor takes these options."""
    return f"""
case "$*" in
*--list-opts) {PERF} "$@" | sed -E 's/--({"|".join(options)}) //g'; exit ;;
{"|".join(f"*--{option}*" for option in options)}) echo 'Error: unknown option' >&2; exit 129 ;;
esac
exec {PERF} "$@"
"""


@pytest.fixture
def system_perf(monkeypatch):
    """Returns a function that puts a script on PATH as perf."""
    def install(script):
        Path("bin").mkdir()
        Path("bin/perf").write_text(f"#!/bin/sh\n{script}\n")
        Path("bin/perf").chmod(0o755)
        monkeypatch.setenv("PATH", f"{os.getcwd()}/bin:{os.environ['PATH']}")
    return install


@pytest.fixture
def bundled_perf(monkeypatch):
    folder = Path("the bundle").absolute()
    folder.mkdir()
    (folder / "perf").symlink_to(PERF)
    monkeypatch.setenv("WEAVE_PLUGIN_DIR", str(folder))
    return str(folder / "perf")


def doctor():
    findings = json.loads(run("perf-weave", "doctor", "--json").stdout)["findings"]
    return by_name(findings, "capability")["perf"]


def cpu_samples():
    return run(PERF, "script", "-F", "event").stdout.count("cpu-clock")


@pytest.mark.parametrize("flags", [[], ["--no-tracing.cgroup"], ["--no-cpu"]])
def test_a_perf_without_the_newer_options(system_perf, flags):
    system_perf(without_options("synth", "buildid-mmap", "sample-identifier"))
    said = weave_record(*flags, EMITTER, "known").stderr
    assert "warning" not in said
    check_known(report())
    shown = run(PERF, "script", "--show-mmap-events", "--show-task-events").stdout
    assert "gpu_dispatch" in shown
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", EMITTER).stdout)[1]
    assert re.search(rf"<{build_id}>.*/emitter$", shown, re.M)
    # Neither the rest of the machine is described, nor the command before its exec.
    assert not re.search(rf"PERF_RECORD_.* {os.getpid()}/|bin/perf-weave", shown)


@pytest.mark.parametrize("script, why", [(UBUNTU_WRAPPER, "does not run"),
                                         (without_options("control"), "5.10 is needed")],
                         ids=["wrapper", "too old"])
def test_without_a_perf_that_works_root_still_gets_the_gpu(system_perf, script, why):
    system_perf(script)
    said = weave_record(EMITTER, "known").stderr
    assert re.search(rf"CPU samples +absent: .*{why}.*install", said)
    assert "made-up" in run("sh", "-c", re.search(r"Next: (.*)", said)[1]).stdout
    finding = doctor()
    assert not finding["ok"] and why in finding["text"]
    assert why in run("perf-weave", "mem", "record", "true", status=1).stderr


@pytest.mark.parametrize("flags", [[], ["--no-process.bpf"], ["--call-graph", "dwarf"]])
def test_a_perf_without_libtraceevent(system_perf, flags):
    system_perf(WITHOUT_LIBTRACEEVENT)
    said = weave_record(*flags, "sh", "-c", f'"$0" known; {SPIN[2]}', EMITTER).stderr
    assert bool(re.search(r"scheduling +absent: .*libtraceevent", said)) == bool(flags)
    assert report()["kernels"] and cpu_samples() > 0


@pytest.mark.parametrize("script, why", [(UBUNTU_WRAPPER, "does not run"),
                                         (WITHOUT_LIBTRACEEVENT, "libtraceevent")],
                         ids=["wrapper", "no libtraceevent"])
def test_the_bundled_perf_replaces_one_that_is_unfit(system_perf, bundled_perf, script, why):
    system_perf(script)
    finding = doctor()
    assert finding["ok"] and finding["text"].startswith(bundled_perf) and why in finding["text"]
    job = f'echo "$PATH|$LD_LIBRARY_PATH"; sleep 0.01; {SPIN[2]}'
    done = weave_record("--no-process.bpf", "sh", "-c", job)
    assert done.stdout == run("sh", "-c", job).stdout
    assert cpu_samples() > 0 and "sched:sched_switch" in run(PERF, "script").stdout
    assert "--phys-data" in weave_record("--phys-dada", "true", status=2).stderr
    run("perf-weave", "mem", "record", "-e", "minor-faults", "-c", "1", "-o", "mem.data", "true")
    assert by_name(weave_json("info", "mem.data")["events"])["minor-faults"]["samples"] > 0


def test_a_system_perf_that_is_fit_is_preferred(bundled_perf):
    assert doctor()["text"] == f"{PERF}, version {run(PERF, 'version').stdout.split()[-1]}"


def test_hints_name_the_program_if_perf_would_not_find_it():
    for part in ("bin", "lib"):
        shutil.copytree(TOP / "build" / part, f"a folder/{part}", symlinks=True)
    env = dict(os.environ, PATH="/usr/bin:/bin")
    said = run("a folder/bin/perf-weave", "record", EMITTER, "known", env=env).stderr
    assert "made-up" in run("sh", "-c", re.search(r"Next: (.*)", said)[1], env=env).stdout
