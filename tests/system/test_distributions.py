"""What the build's scripts do on Ubuntu and RHEL, with stand-ins for the package managers.

This shows their logic, and not that those systems have packages of these names.
"""
import os
import platform
import shutil
from pathlib import Path

import pytest
from harness import TOP, run

SYSTEMS = {
    "debian": 'ID=debian\nVERSION_ID="12"',
    "ubuntu": 'ID=ubuntu\nID_LIKE=debian\nVERSION_ID="22.04"',
    "rocky8": 'ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="8.10"',
    "alma9": 'ID="almalinux"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.4"',
    "rhel9": 'ID="rhel"\nID_LIKE="fedora"\nVERSION_ID="9.4"',
    "fedora": "ID=fedora\nVERSION_ID=42",
    "suse": 'ID="sles"\nID_LIKE="suse"\nVERSION_ID="15.6"'}
RHEL_CRB = "codeready-builder-for-rhel-9-x86_64-rpms"

# Like the real ones, it installs nothing if it does not know one of the packages.
INSTALLER = """
case " $* " in
*" repolist "*) cat "$MOCK/repositories" ;;
*" install "*)
    for word; do ! grep -qxe "$word" "$MOCK/unknown" || exit 1; done
    printf '%s\\n' "$@" >>"$MOCK/installed" ;;
esac"""


class Machine:
    """Has only the stand-ins and a few basic programs on its PATH."""

    def __init__(self, system, unknown=(), repositories=()):
        self.folder = Path("machine").absolute()
        (self.folder / "bin").mkdir(parents=True)
        for name, lines in {"os-release": [SYSTEMS[system]], "unknown": unknown, "installed": [],
                            "repositories": repositories, "calls": []}.items():
            (self.folder / name).write_text("".join(f"{line}\n" for line in lines))
        for name in "awk cat dirname env flock grep mkdir readlink rm touch uname".split():
            (self.folder / "bin" / name).symlink_to(shutil.which(name))
        self.add("apt-get", INSTALLER)
        self.add("dnf", INSTALLER)
        self.add("sudo", 'exec "$@"')
        self.add("dpkg-query", 'grep -qxe "$4" "$MOCK/installed" && echo installed')
        self.add("rpm", 'grep -qxe "$4" "$MOCK/installed"')

    def add(self, name, script):
        path = self.folder / "bin" / name
        path.write_text(f'#!/bin/sh\necho "{name} $*" >>"$MOCK/calls"\n{script}\n')
        path.chmod(0o755)

    def run(self, script, *arguments, status=0):
        (self.folder / "calls").write_text("")
        return run(TOP / script, *arguments, status=status, env={
            "PATH": f"{self.folder}/bin", "MOCK": self.folder, "WEAVE_CACHE": self.folder / "cache",
            "OS_RELEASE": self.folder / "os-release", "OPENCL_HEADERS": self.folder / "CL"})

    def calls(self, program):
        return [line.split()[1:] for line in (self.folder / "calls").read_text().splitlines()
                if line.startswith(f"{program} ")]

    def installed(self):
        return set((self.folder / "installed").read_text().split())


@pytest.mark.parametrize("system, wanted, unwanted", [
    ("debian", {"libfmt-dev", "pocl-opencl-icd", "linux-perf"}, {"fmt-devel"}),
    ("ubuntu", {"libfmt-dev", f"linux-tools-{platform.release()}"}, {"linux-perf", "gcc-12"}),
    ("rocky8", {"epel-release", "gcc-toolset-12-gcc-c++", "python39-devel"}, {"python3-devel"}),
    ("alma9", {"epel-release", "fmt-devel", "python3-devel", "perf"}, {"gcc-toolset-12-gcc-c++"}),
    ("fedora", {"fmt-devel"}, {"epel-release", "libfmt-dev"})])
def test_each_system_gets_its_own_packages_once(system, wanted, unwanted):
    machine = Machine(system)
    machine.run("scripts/install-deps", "build", "demo")
    assert wanted <= machine.installed() and not unwanted & machine.installed()
    assert machine.run("scripts/install-deps", "build", "demo").stderr == ""
    assert machine.calls("apt-get") == machine.calls("dnf") == []


def test_the_build_goes_on_without_perf_and_does_not_ask_for_it_again():
    machine = Machine("ubuntu", unknown=[f"linux-tools-{platform.release()}"])
    assert "Going on without linux-tools" in machine.run("scripts/install-deps", "build").stderr
    assert "cmake" in machine.installed()
    machine.run("scripts/install-deps", "build")
    assert machine.calls("apt-get") == []


@pytest.mark.parametrize("system, others, crb", [
    ("rocky8", ["baseos", "powertools-source"], "powertools"),
    ("alma9", ["appstream", "crb-debuginfo"], "crb"),
    ("rhel9", [RHEL_CRB.replace("-rpms", f"-{kind}-rpms") for kind in ("debug", "eus")], RHEL_CRB)])
def test_crb_is_enabled_under_its_name_for_that_command_alone(system, others, crb):
    machine = Machine(system, repositories=[f"{name} Its name disabled" for name in [*others, crb]])
    machine.run("scripts/install-deps", "build")
    (call,) = [words for words in machine.calls("dnf") if "fmt-devel" in words]
    assert [word for word in call if "repo" in word] == [f"--enablerepo={crb}"]


@pytest.mark.parametrize("system, unknown, job, status, said", [
    ("rhel9", ["epel-release"], "build", 1, "Add EPEL"),
    ("alma9", ["protozero-devel"], "build", 1, "protozero-devel"),
    ("alma9", [], "test", 1, "needs Debian"), ("ubuntu", [], "vm", 1, "needs Debian"),
    ("suse", [], "build", 0, "install the equivalents")])
def test_what_cannot_be_installed_is_said(system, unknown, job, status, said):
    machine = Machine(system, unknown)
    assert said in machine.run("scripts/install-deps", job, status=status).stderr
    assert not {"cmake", "kmod", "strace"} & machine.installed()


@pytest.mark.parametrize("system", ["ubuntu", "alma9"])
def test_the_demo_says_that_it_leaves_out_its_guest(system):
    machine = Machine(system)
    assert "is left out" in machine.run("perf-scripts/demo_start_guest.sh", "demo").stdout
    assert machine.installed() == set()


def with_libraries(system, **versions):
    machine = Machine(system)
    for name, version in versions.items():
        (machine.folder / f"{name}.pc").write_text(f"Name: x\nDescription: x\nVersion: {version}\n")
    machine.add("pkg-config", f'PKG_CONFIG_LIBDIR=$MOCK exec {shutil.which("pkg-config")} "$@"')
    machine.add("cmake", "")
    return machine


def test_rhel_8_gets_a_newer_compiler_and_libraries():
    machine = with_libraries("rocky8", fmt="6.2.1", sqlite3="3.26.0", libperf="0.0.1")
    assert "Install micromamba" in machine.run("scripts/configure", "out", status=1).stderr

    machine.add("micromamba", 'mkdir -p "$4"')
    machine.add("cmake", 'echo "$CXX"')
    (machine.folder / "CL").mkdir()
    (machine.folder / "CL/cl.h").touch()
    assert "/gcc-toolset-12/" in machine.run("scripts/configure", "out").stdout
    fetched = machine.calls("micromamba")[-1]
    assert {"fmt", "sqlite", "opencl-headers"} <= {word.split("=")[0] for word in fetched}
    assert {f"-DNEWER_LIBRARIES={fetched[3]}", "-DWEAVE_WERROR=OFF"} <= {*machine.calls("cmake")[0]}


def test_ubuntu_keeps_its_own_libraries_and_says_when_libperf_is_left_out():
    machine = with_libraries("ubuntu", fmt="8.1.1", sqlite3="3.37.2")
    machine.add("apt-get", "exit 100")
    if os.path.exists("/usr/src/linux-source-6.12.tar.xz"):
        pytest.skip("this machine has the kernel's source, from which libperf would be built")
    assert "uncore counters are left out" in machine.run("scripts/configure", "out").stderr
    assert {"-DNEWER_LIBRARIES=", "-DLIBPERF_ROOT="} <= {*machine.calls("cmake")[0]}
