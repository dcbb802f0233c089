"""`make install` and `make uninstall`."""
import os
import re
from pathlib import Path

import pytest
from harness import TOP, by_name, report, run
from pythons import DEBIAN, python


def make(*words):
    # The bare environment keeps this apart from the make that runs the tests.
    # -o all skips the build, which that make has done.
    run("make", "-C", TOP, "-o", "all", *words, env={"PATH": os.environ["PATH"]})


def check_run_paths(paths):
    """The loader takes an empty or a relative entry of a run path from the current folder."""
    programs = [path for path in paths if path.is_file() and ".o" not in path.suffixes
                and (".so" in path.suffixes or os.access(path, os.X_OK))]
    dynamic = run("readelf", "-d", *programs, status=None).stdout
    run_paths = re.findall(r"Library r(?:un)?path: \[(.*)\]", dynamic)
    assert len(run_paths) >= 5
    for run_path in run_paths:
        assert all(entry.startswith(("/", "$ORIGIN")) for entry in run_path.split(":")), run_path


def test_an_installed_prefix_runs_the_main_job_and_comes_off():
    prefix, stage = Path("a prefix").absolute(), Path("stage").absolute()
    make("install", "PREFIX=/opt/weave", f"DESTDIR={stage}")
    (stage / "opt" / "weave").rename(prefix)
    files = [path for path in prefix.rglob("*") if path.is_file()]
    assert not [path for path in files if "fake" in path.name or "shaped" in path.name]
    for path in [prefix / "bin/perf-weave", *prefix.rglob("*.so")]:
        assert str(TOP) not in run("readelf", "-d", path, status=None).stdout
    check_run_paths(files)
    assert "ExecStart=/opt/weave/bin/perf-weave serve" in (
        prefix / "lib/systemd/system/perf-weave.service").read_text()

    env = {
        "PATH": f"{prefix}/bin:/usr/bin:/bin", "POCL_CACHE_DIR": os.environ["POCL_CACHE_DIR"],
        "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
        "PYTHONPATH": f"{prefix}/lib/python3/dist-packages"}
    run("perf", "weave", "record", "--transport", "side", "weave-example-opencl", 32, 3, env=env)
    assert by_name(report()["kernels"])["gemm"]["count"] == 3
    script = "import perf_weave; print(len(perf_weave.open('perf.data').dispatches()['name']))"
    assert run("/usr/bin/python3", "-c", script, env=env).stdout == "6\n"
    assert run("pkg-config", "--libs", "weave", env=env).stdout.split() == [
        "-L/opt/weave/lib", "-lweave"]
    assert os.access(prefix / "bin/weave-slow-ranks", os.X_OK)
    assert r"\-\-schema" in (prefix / "share/man/man1/perf-weave-query.1").read_text()
    assert r"\-\-diff" in (prefix / "share/man/man1/perf-weave-report.1").read_text()
    complete = (
        f"source '{prefix}/share/bash-completion/completions/perf-weave'; "
        "COMP_WORDS=(perf-weave record --max-si); "
        "COMP_CWORD=2; _perf_weave perf-weave; echo $COMPREPLY")
    assert run("bash", "-c", complete, env=env).stdout == "--max-size\n"

    prefix.rename(stage / "opt" / "weave")
    (stage / "opt/weave/bin/other").touch()
    make("uninstall", "PREFIX=/opt/weave", f"DESTDIR={stage}")
    assert [path.name for path in stage.rglob("*") if not path.is_dir()] == ["other"]


@pytest.mark.parametrize("version, prefix", [
    (DEBIAN, "/usr/local"), (DEBIAN, "/usr"), ("3.13", None)])
def test_the_python_module_goes_where_that_python_looks(version, prefix):
    """conda-forge's Python has site-packages, as RHEL's does, and is given its own prefix."""
    program, stage = Path(python(version)), Path("stage").absolute()
    make("install", f"PREFIX={prefix or program.parents[1]}", f"DESTDIR={stage}",
         *([] if prefix else [f"PYTHON={program}"]))
    script = f"""
import sys
sys.path = ["{stage}" + folder for folder in sys.path if folder]
import perf_weave
print(*{{line.split()[-1] for line in open("/proc/self/maps") if "weave.so" in line}})"""
    assert run(program, "-I", "-c", script).stdout.startswith(f"{stage}/")


def test_no_built_file_searches_the_current_folder():
    check_run_paths(path for folder in ("bin", "lib", "python", "tests")
                    for path in (TOP / "build" / folder).rglob("*"))
