"""The OpenCL loader that programs get: what `doctor` says of it, and one that loads no layers."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import PROGRAMS, TOP, by_name, needs_perf, report, run, weave_record

PROBE = PROGRAMS / "opencl-probe"


def finding(*flags, **variables):
    done = run("perf-weave", "doctor", "--json", *flags, env=os.environ | variables)
    return by_name(json.loads(done.stdout)["findings"], "capability")["OpenCL"]


def system_loader():
    return re.search(r"libOpenCL.so.1 => (\S+)", run("ldd", PROBE).stdout)[1]


def put_loader(folder, old=b"", new=b""):
    """Copies the system's loader into the folder, with some of its bytes replaced."""
    Path(folder).mkdir(parents=True)
    path = Path(folder, "libOpenCL.so.1").absolute()
    path.write_bytes(Path(system_loader()).read_bytes().replace(old, new))
    return path


def put_loader_without_layers(folder):
    return put_loader(folder, b"OPENCL_LAYERS", b"SOMETHINGELSE")


def test_it_names_the_loader_that_a_program_gets():
    assert finding() == {"capability": "OpenCL", "ok": True,
                         "text": f"{system_loader()} loads layers"}


def test_a_toolkits_loader_that_comes_first_and_loads_no_layers():
    loader = put_loader_without_layers("toolkit")
    found = finding(LD_LIBRARY_PATH=f"/absent:{loader.parent}")
    assert found["ok"] and found["text"] == f"{loader} loads no layers, so the adapter is preloaded"


def test_a_32_bit_loader_is_passed_over():
    loader = put_loader("lib32", b"\x7fELF\2", b"\x7fELF\1")
    assert finding(LD_LIBRARY_PATH=str(loader.parent)) == finding()


@needs_perf
@pytest.mark.parametrize("cache_format", ["new", "compat"])
def test_the_cache_of_ld_so_decides_between_two_loaders(cache_format):
    put_loader("root/usr/lib")
    put_loader_without_layers("root/opt/toolkit")
    Path("root/etc").mkdir()
    Path("root/etc/ld.so.conf").write_text("/opt/toolkit\n/usr/lib\n")
    run(shutil.which("ldconfig") or "/sbin/ldconfig", "-r", "root", "-c", cache_format)
    assert finding("--root", "root")["text"].startswith("/opt/toolkit/libOpenCL.so.1 loads no")

    os.truncate("root/etc/ld.so.cache", 100)
    assert finding("--root", "root")["text"] == "/usr/lib/libOpenCL.so.1 loads layers"


def test_a_missing_loader():
    Path("etc").mkdir()
    Path("etc/os-release").write_text("ID=ubuntu\n")
    assert "apt install ocl-icd-libopencl1" in finding("--root", ".")["text"]


def test_a_build_without_the_adapter():
    Path("bin").mkdir()
    shutil.copy(TOP / "build" / "bin" / "perf-weave", "bin")
    found = finding(PATH=str(Path("bin").absolute()), LD_LIBRARY_PATH=str(TOP / "build" / "lib"))
    assert not found["ok"] and "no adapter" in found["text"]


def calls_and_kernels():
    """Leaves out the calls that are recorded only when they happen to be slow."""
    result = report()
    assert result["uncorrelated"] == 0 and result["losses"] == []
    return {row["name"]: row["count"] for row in result["kernels"] + result["apis"]
            if not row["name"].startswith(("clGet", "clRe", "clSet", "clCreateKernel"))}


@needs_perf
@pytest.mark.parametrize("program_loads_layers", [False, True])
def test_a_loader_without_layers_gives_the_same_recording(program_loads_layers):
    example = ["weave-example-opencl", 16, 7]
    weave_record(*example)
    expected = calls_and_kernels()
    assert expected["gemm"] == 7

    folder = put_loader_without_layers("toolkit").parent
    own_loader = ["env", "-u", "LD_LIBRARY_PATH"] if program_loads_layers else []
    weave_record("--", *own_loader, *example, env=os.environ | {"LD_LIBRARY_PATH": str(folder)})
    assert calls_and_kernels() == expected


def test_nothing_is_preloaded_for_a_loader_with_layers():
    assert "LD_PRELOAD" not in run("perf-weave", "run", "--", "env").stdout


@needs_perf
@pytest.mark.parametrize("place", ["my tools", "a:b"])
def test_adapters_whose_path_has_a_separator_of_lists(place):
    shutil.copytree(TOP / "build/lib/perf-weave", f"{place}/perf-weave")
    shutil.copy(TOP / "build/lib/libweave.so.1", place)
    variables = {"LD_LIBRARY_PATH": str(put_loader_without_layers("toolkit").parent),
                 "WEAVE_PLUGIN_DIR": str(Path(place, "perf-weave").absolute())}
    # The links that lead to the adapters go into a folder that only this test sees.
    with_own_folder = ["unshare", "-m", "sh", "-c", 'mkdir -p /tmp/perf-weave-0 && '
                       'mount -t tmpfs -o "mode=$0" links /tmp/perf-weave-0 && exec "$@"']
    command = ["perf-weave", "record", "weave-example-opencl", 16, 7]
    done = run(*with_own_folder, "755", *command, env=os.environ | variables)
    assert "cannot be preloaded" not in done.stderr and calls_and_kernels()["gemm"] == 7

    done = run(*with_own_folder, "777", *command, env=os.environ | variables)
    assert "another user can change /tmp/perf-weave-0, so OpenCL is not traced" in done.stderr
