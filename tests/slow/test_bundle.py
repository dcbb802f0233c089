"""The bundle and the wheel, on systems that have nothing of ours and none of our libraries."""
import json
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path

import conda
import pytest
from harness import TOP, by_name, needs_perf, run
from manual import BUNDLE_COMMANDS
from pythons import marked_lines

pytestmark = needs_perf
VM = TOP / "tests" / "vm"
PROGRAM = TOP / "tests" / "programs" / "python_stalls.py"
PLACE = "my tools"
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
SPIN = ["sh", "-c", "i=0; while [ $i -lt 500000 ]; do i=$((i + 1)); done"]


@pytest.fixture(scope="module")
def archive():
    run("make", "-C", TOP, "bundle", timeout=3600)
    (path,) = (TOP / "build").glob("perf-weave-*.tar.xz")
    return path


@pytest.fixture
def bundle(archive, monkeypatch):
    """Enters a folder that anyone can use, which a root sees as /mnt, and unpacks there."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        monkeypatch.chdir(folder)
        os.mkdir(PLACE)
        run("tar", "-xf", archive, "-C", PLACE)
        (unpacked,) = Path(PLACE).iterdir()
        yield unpacked


def debian_root(release, *packages):
    root = conda.CACHE / "+".join([f"root-{release}", *packages])
    if not (root / "ready").exists():
        run("rm", "-rf", "--one-file-system", root)
        run(VM / "new-root", release, root, timeout=3000)
        if packages:
            run(VM / "in-root", root, "apt-get", "-qq", "install", "--no-install-recommends",
                *packages, timeout=3000)
        (root / "ready").touch()
    return root


def pocl_root(release):
    root = debian_root(release, "pocl-opencl-icd", "python3-pyopencl")
    if release == "bullseye":
        run("cc", "-shared", "-fPIC", "-nostdlib", PROGRAM.with_name("known_cpu.c"), "-o",
            root / "opt/known-cpu.so")
        (root / "etc/ld.so.preload").write_text("/opt/known-cpu.so\n")
    return root


def inside(root, *command, user=(), **options):
    return run(VM / "in-root", root, *user, "env", "-i", "HOME=/mnt", "PATH=/usr/bin:/bin",
               "sh", "-c", 'cd && exec "$@"', "sh", *command,
               env={**os.environ, "BIND": os.getcwd()}, **options)


def weave(root, bundle, *arguments, **options):
    return inside(root, f"/mnt/{bundle}/bin/perf-weave", *arguments, **options)


def report(root, bundle, **options):
    return json.loads(weave(root, bundle, "report", "--json", **options).stdout)


@pytest.mark.parametrize("user", [[], AS_NOBODY], ids=["root", "nobody"])
@pytest.mark.parametrize("release", ["bullseye", "trixie"])
def test_it_names_the_line_of_a_python_job(bundle, release, user):
    root = pocl_root(release)
    shutil.copy(PROGRAM, ".")
    inside(root, "python3", PROGRAM.name, user=user)  # This fills the cache of compiled kernels.
    spent = json.loads(weave(root, bundle, "record", "python3", PROGRAM.name, "slow",
                             user=user).stdout)
    result = report(root, bundle, user=user)

    line = marked_lines(PROGRAM)["encoder"]
    assert f"forward (python_stalls.py:{line})" in result["findings"][0]
    (device,) = result["devices"]
    row = by_name(by_name(device["idle"], "cause")["host_compute"]["where"], "line")[line]
    assert row["ns"] == pytest.approx(spent["encoder"] - spent["encoder run delay"],
                                      abs=0.1 * spent["encoder"])
    assert result["losses"] == [] and result["uncorrelated"] == 0 and result["cpu"]


def test_the_commands_of_the_manual(archive):
    shutil.copy(archive, ".")
    shutil.copy(PROGRAM.with_name("opencl_steps.py"), "train.py")
    Path("python").symlink_to("/usr/bin/python3")
    done = run("unshare", "-m", "sh", "-ec", BUNDLE_COMMANDS,
               env={**os.environ, "PATH": f"{os.getcwd()}:/usr/bin:/bin"})
    assert "(train.py:" in done.stdout


def check_cpu_samples(root, bundle):
    weave(root, bundle, "record", "--", *SPIN)
    assert report(root, bundle)["cpu"]
    # The machine's own perf is the witness.
    commands = run("perf", "script", "-f", "-G", "-F", "comm,event").stdout
    assert len(re.findall(r"\bsh +cpu-clock", commands)) > 50


def test_it_samples_and_draws_in_a_root_with_nothing_added(bundle):
    root = debian_root("bullseye")
    check_cpu_samples(root, bundle)
    assert "lib/perf-weave/perf" in weave(root, bundle, "doctor", status=None).stdout
    for picture in ("run.png", "run.html"):
        done = weave(root, bundle, "export", "-o", picture)
        assert "ontconfig" not in done.stderr and Path(picture).stat().st_size > 5000


def test_it_runs_on_the_glibc_of_rhel_8(bundle, tmp_path):
    toolchain = Path(run(TOP / "packaging/bundle/toolchain").stdout.strip())
    (libraries,) = toolchain.glob("*/sysroot/lib64")
    root = tmp_path / "root"
    for folder in ("usr/bin", "proc", "dev", "sys", "mnt", "media", "tmp"):
        (root / folder).mkdir(parents=True)
    shutil.copytree(libraries, root / "lib64", symlinks=True)
    shutil.copy("/bin/busybox", root / "usr/bin")
    for program in ("sh", "env", "umount"):
        (root / "usr/bin" / program).symlink_to("busybox")
    (root / "bin").symlink_to("usr/bin")
    assert "version 2.28" in inside(root, "/lib64/libc.so.6").stdout
    check_cpu_samples(root, bundle)


def test_its_perf_records_on_linux_5_10(bundle):
    script = """PATH="$PWD/$1/bin:$PWD/no-perf:$PATH"
        perf-weave record -- weave-example-opencl 16 5 && perf-weave report --json > report.json"""
    Path("no-perf").mkdir()
    Path("no-perf/perf").symlink_to("/bin/false")
    run(VM / "run", "--kernel", "5.10", "--", "sh", "-c", script, "sh", bundle)
    result = json.loads(Path("report.json").read_text())
    assert by_name(result["kernels"])["gemm"]["count"] == 5 and result["cpu"]


def test_the_job_gains_no_library_path(bundle):
    root = pocl_root("bullseye")
    lines = weave(root, bundle, "record", "--", "env").stdout.splitlines()
    variables = dict(line.split("=", 1) for line in lines)
    assert variables["PATH"] == "/usr/bin:/bin"
    assert {"LD_LIBRARY_PATH", "PYTHONPATH", "FONTCONFIG_FILE"}.isdisjoint(variables)


def test_the_user_may_preload_an_older_libstdcxx(bundle):
    root = pocl_root("bullseye")
    preloading = ["env", "LD_PRELOAD=/usr/lib/x86_64-linux-gnu/libstdc++.so.6",
                  f"/mnt/{bundle}/bin/perf-weave"]
    inside(root, *preloading, "record", f"/mnt/{bundle}/bin/weave-example-opencl", 16, 5)
    result = json.loads(inside(root, *preloading, "report", "--json").stdout)
    assert by_name(result["kernels"])["gemm"]["count"] == 5


def test_a_sleep_of_python_3_9_is_known_without_root(bundle):
    root = pocl_root("bullseye")
    shutil.copy(PROGRAM, ".")
    weave(root, bundle, "record", "python3", PROGRAM.name, "naps", user=AS_NOBODY)
    assert report(root, bundle)["devices"][0]["idle"][0]["cause"] == "sleep"


def test_a_c_program_links_to_its_libweave(bundle):
    flags = run("pkg-config", "--cflags", "--libs", "weave",
                env={**os.environ, "PKG_CONFIG_PATH": str(bundle / "lib/pkgconfig")})
    run("cc", PROGRAM.with_name("user_api.c"), *shlex.split(flags.stdout))
    assert "libweave.so.1" in run("objdump", "-p", "a.out").stdout


def test_what_the_job_loads_needs_only_an_old_glibc(bundle):
    loaded = [*bundle.glob("lib/**/libweave*.so*"), *bundle.glob("python/**/*.so*")]
    assert {"libweave-cuda.so", "libweave-opencl.so", "perf_weave.abi3.so"} <= {
        path.name for path in loaded}
    own = {path.name for path in loaded}
    for path in loaded:
        headers = run("objdump", "-p", path).stdout
        for needed in set(re.findall(r"NEEDED +(\S+)", headers)) - own:
            assert re.match(r"(lib(c|m|dl|rt|pthread|z)\.so|ld-linux)", needed), path
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 28, path


def test_it_is_small_and_has_every_part_with_its_licence(archive, bundle):
    assert archive.stat().st_size < 40e6
    for part in ("bin/hardware-check", "bin/weave-check-cuda", "lib/perf-weave/source-cuda.so"):
        assert (bundle / part).exists()
    for part in ("linux-source-6.12", "cairo", "elfutils", "libstdcxx", "libbpf-dev"):
        assert len(list((bundle / "licences" / part).iterdir())) > 1


def test_its_hardware_check_needs_no_checkout(bundle):
    root = pocl_root("bullseye")
    done = inside(root, f"/mnt/{bundle}/bin/hardware-check", "opencl", user=AS_NOBODY)
    assert "All checks passed" in done.stdout


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_the_wheel_installs_and_works(bundle, version):
    python = conda.environment(f"python={version} pip") / "bin/python"
    (wheel,) = (TOP / "build").glob("perf_weave-*.whl")
    run(python, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--no-index", wheel)
    run(bundle / "bin/perf-weave", "record", "--", "venv/bin/python", "-c",
        "import perf_weave\nfor _ in range(3):\n  with perf_weave.range('step'): pass")
    names = run("venv/bin/python", "-c", "import perf_weave\n"
                "print(*perf_weave.open('perf.data').spans()['name'])").stdout
    assert names.split() == ["step"] * 3
