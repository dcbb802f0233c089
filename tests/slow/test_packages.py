"""The Debian packages, on a machine that boots with systemd; and what the RPMs hold."""
import os
import shutil
from pathlib import Path

from harness import TOP, by_name, needs_perf, report, run

VM = TOP / "tests" / "vm"


@needs_perf
def test_packages_install_work_and_purge():
    run("make", "-C", TOP, "deb")
    shutil.copytree(TOP / "build" / "deb", "build/deb")
    shutil.copy(Path(__file__).with_name("in-systemd-guest"), ".")
    # The guest has no network, so its root gets the libraries first.
    root = Path(run(VM / "kernel", "systemd").stdout.strip()) / "root"
    depends = run("dpkg-deb", "-f", *Path("build/deb").glob("perf-weave_*.deb"), "Depends").stdout
    run(VM / "in-root", root, "apt-get", "-qq", "satisfy", depends.strip(), "fonts-dejavu-core")
    (root / "etc/apt/apt.conf.d/90yes").write_text('APT::Get::Assume-Yes "true";\n')
    done = run(VM / "run", "--kernel", "systemd", "--", "./in-systemd-guest", timeout=3000)
    assert "came and went cleanly" in done.stdout


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def unpack_rpm(name):
    """Returns the package, and the folder into which its files were unpacked."""
    (package,) = (TOP / "build" / "rpm").glob(f"*/{name}-[0-9]*.rpm")
    folder = Path(name).absolute()
    folder.mkdir()
    run("sh", "-c", 'rpm2cpio "$0" | cpio -id', package, cwd=folder)
    return package, folder


def test_the_rpms_hold_the_module_and_a_program_that_runs():
    shutil.rmtree(TOP / "build" / "rpm", ignore_errors=True)
    run("make", "-C", TOP, "rpm")
    version = run("perf-weave", "--version").stdout.split()[-1]

    package, root = unpack_rpm("perf-weave-dkms")
    sources = run("git", "-C", TOP, "ls-files", "kmod", "dkms.conf").stdout.split()
    assert files_in(root) == {"usr/lib/udev/rules.d/60-weave-pmu.rules",
                              *(f"usr/src/perf-weave-{version}/{name}" for name in sources)}
    assert "dkms" in run("rpm", "-qp", "--requires", package).stdout.split()

    package, root = unpack_rpm("perf-weave")
    files = files_in(root / "usr")
    assert files >= {
        "bin/perf-weave", "bin/weave-example-training", "bin/weave-slow-ranks", "include/weave.h",
        "lib/libweave.so", "lib/libweave.so.1", "lib/perf-weave/libweave-opencl.so",
        "lib/perf-weave/source-nvml.so", "lib/perf-weave/perf-core/perf-weave",
        "lib/python3/dist-packages/perf_weave.abi3.so", "lib/python3/dist-packages/perf_weave.pyi",
        "lib/systemd/system/perf-weave.service", "share/pkgconfig/weave.pc",
        "share/licenses/perf-weave/LICENSE", "share/man/man1/perf-weave-record.1",
        "share/doc/perf-weave/Documentation/getting-started.md"}
    assert all("weave" in name and not name.startswith(("src/", "lib/udev/")) for name in files)
    requires = run("rpm", "-qp", "--requires", package).stdout
    assert "libelf.so" in requires
    assert not [word for word in ("cuda", "cupti", "perl", "dkms") if word in requires]

    env = {"PATH": f"{root}/usr/bin:/usr/bin:/bin", "POCL_CACHE_DIR": os.environ["POCL_CACHE_DIR"],
           "PYTHONPATH": f"{root}/usr/lib/python3/dist-packages"}
    run("perf-weave", "record", "--transport", "side", "weave-example-opencl", 32, 3, env=env)
    assert by_name(report()["kernels"])["gemm"]["count"] == 3
    script = "import perf_weave; print(len(perf_weave.open('perf.data').dispatches()['name']))"
    assert run("/usr/bin/python3", "-c", script, env=env).stdout == "6\n"
