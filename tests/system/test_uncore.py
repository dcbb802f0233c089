"""Tests `stat` on this machine, and `doctor` on made-up machines."""
import csv
import json
import signal
import subprocess
from pathlib import Path

import pytest
from fakes import needs_cuda
from harness import PROGRAMS, background, by_name, needs_perf, run

HAS_TSC = Path("/sys/bus/event_source/devices/msr/events/tsc").exists()
EVENT = "msr/tsc/" if HAS_TSC else "software/config=0/"
PMUS = "sys/bus/event_source/devices"


@needs_perf
def test_a_real_pmu_agrees_with_perf_stat():
    done = run("perf-weave", "stat", "-e", EVENT, "-I", 0, "--json", "--",
               "perf", "stat", "-a", "-x,", "-e", EVENT, "sleep", 1)
    count, _, _, ns, *_ = done.stderr.splitlines()[-1].split(",")
    cpus = len(list(Path("/sys/devices/system/cpu").glob("cpu[0-9]*/topology")))
    ours = sum(metric["value"] for metric in json.loads(done.stdout)["metrics"])
    assert ours == pytest.approx(float(count) / (int(ns) / cpus / 1e9), 0.01)


def test_stat_counts_a_commands_traffic_and_passes_on_its_status():
    send = ("import socket, sys, time\n"
            "s = socket.socket(type=socket.SOCK_DGRAM)\ns.bind(('127.0.0.1', 0))\n"
            "[s.sendto(bytes(1000), s.getsockname()) for _ in range(500)]\n"
            "time.sleep(0.35)\nsys.exit(3)")
    done = run("unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-", "perf-weave",
               "stat", "-m", "net", "-I", 100, "--csv", "/usr/bin/python3", "-c", send, status=3)
    rows = [
        row for row in csv.DictReader(done.stdout.splitlines())
        if (row["metric"], row["of"]) == ("tx_bytes", "lo")]
    assert len(rows) >= 4 and rows[-1]["row"] == "total"
    assert float(rows[-1]["total"]) == 500 * 1028 == sum(float(row["total"]) for row in rows[:-1])


def test_stat_ends_with_its_totals_on_ctrl_c():
    with background("perf-weave", "stat", "-m", "net", "-I", 50, stdout=subprocess.PIPE) as stat:
        stat.stdout.readline()
        stat.send_signal(signal.SIGINT)
        assert "In all" in stat.stdout.read() and stat.wait() == 0


@pytest.mark.parametrize("flags, status, message",
                         [(["-m", "l4"], 2, "l4"), (["-e", "nosuch/event/"], 1, "nosuch/event/"),
                          (["--csv", "--json"], 2, "excludes"),
                          (["-m", "net", "nosuchprogram"], 127, "cannot run nosuchprogram")])
def test_stat_refuses(flags, status, message):
    assert message in run("perf-weave", "stat", *flags, status=status).stderr


def cpuinfo(family=0x19, model=0x11, vendor="AuthenticAMD", flags="fpu"):
    return (f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\n"
            f"model\t\t: {model}\nflags\t\t: {flags}\n")


SECURE_BOOT = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
TRACING = "sys/kernel/tracing"
# The files of a machine on which every check of `doctor` passes.
HEALTHY = {
    "etc/os-release": "ID=debian\n",
    "usr/bin/perf": "", "usr/sbin/dkms": "", "proc/cpuinfo": cpuinfo(), "proc/modules": "",
    "proc/sys/kernel/perf_event_paranoid": "2", "proc/sys/kernel/osrelease": "6.12.1",
    "proc/self/status": "CapEff:\t000001ffffffffff\n", "proc/filesystems": "nodev\ttracefs\n",
    "proc/mounts": "none /sys/kernel/tracing tracefs rw 0 0\n",
    "proc/iomem": "00001000-0009ffff : System RAM\n", "sys/kernel/btf/vmlinux": "",
    "proc/77/cmdline": "/usr/bin/perf-weave\0serve\0", "sys/module/weave_pmu/version": "0.1.0",
    "lib/modules/6.12.1/build/Makefile": "", "opt/rocm/.info/version": "7.0.2",
    "lib/modules/6.12.1/modules.dep": "updates/dkms/weave_pmu.ko.xz:\n",
    "plugins/libweave-rocm.so": "", "opt/rocm/lib/librocprofiler-sdk.so.1": "",
    "plugins/libweave-opencl.so": "", "usr/lib/libOpenCL.so.1": "OPENCL_LAYERS",
    **{f"{TRACING}/{name}": "" for name in ("events/enable", "user_events_data", "uprobe_events")},
    **{f"dev/{name}": "" for name in ("amdgpu_pmu_trace", "hsmp", "kfd", "nvidiactl")},
    **{f"{PMUS}/{name}/format/{term}": "config:0-15"
       for name in ("amd_l3", "amd_df", "amd_umc_0", "power")
       for term in ("event", "umask", "rdwrmask")},
    f"{PMUS}/power/events/energy-pkg": "event=0x02"}
UBUNTU = {"etc/os-release": 'ID_LIKE=debian\nID=ubuntu\nVERSION_ID="22.04"\n'}
ROCKY = {"etc/os-release": 'ID="rocky"\nID_LIKE="rhel centos fedora"\n'}
UNLOADED = {"sys/module/weave_pmu": None, "dev/amdgpu_pmu_trace": None}
PLAIN_USER = {"proc/self/status": "CapEff:\t0000000000000000\n"}
VIRTUAL = {"proc/cpuinfo": cpuinfo(flags="fpu hypervisor")}


def pci_gpu(vendor):
    return {"sys/bus/pci/devices/0/vendor": vendor, "sys/bus/pci/devices/0/class": "0x030200"}


def examine(changes, prefix=()):
    """Runs `doctor` on the healthy machine with some files changed, and returns its findings.

    In `changes`, None removes a file or a folder, and 0 takes all permission from a file.
    """
    gone = tuple(path for path, text in changes.items() if text is None)
    root = Path("root").absolute()
    for name, text in {**HEALTHY, **changes}.items():
        if not name.startswith(gone):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text or "")
            (root / name).chmod(0 if text == 0 else 0o777)
    before = sorted(root.rglob("*"))
    done = run(*prefix, "env", f"WEAVE_PLUGIN_DIR={root}/plugins",
               f"LD_LIBRARY_PATH={PROGRAMS}/fakes/cuda", "perf-weave", "doctor", "--json",
               "--root", root)
    assert sorted(root.rglob("*")) == before
    return by_name(json.loads(done.stdout)["findings"], "capability")


@needs_cuda
def test_a_healthy_machine_has_no_complaint():
    findings = examine({})
    assert len(findings) == 22 and all(finding["ok"] for finding in findings.values())


@pytest.mark.parametrize("capability, changes, message", [
    ("perf", {"usr/bin/perf": None}, "apt install linux-perf"),
    ("perf", {"usr/bin/perf": None, **UBUNTU}, "apt install linux-tools-6.12.1'"),
    ("perf", {"usr/bin/perf": None, **ROCKY}, "dnf install perf'"),
    ("perf", {"usr/bin/perf": None, "etc": None}, "; install perf"),
    ("perf_event_paranoid", PLAIN_USER, "perf_event_paranoid=-1"),
    ("perf_event_paranoid", {"proc/sys/kernel/perf_event_paranoid": None}, "CONFIG_PERF_EVENTS"),
    ("tracefs", {"proc/filesystems": ""}, "CONFIG_TRACING"),
    ("tracefs", {"proc/mounts": ""}, "mount -t tracefs"),
    ("BPF", {"sys/kernel/btf": None}, "CONFIG_DEBUG_INFO_BTF"), ("BPF", PLAIN_USER, "sudo"),
    ("module", UNLOADED, "modprobe weave_pmu"),
    ("module", {"sys/module/weave_pmu": None}, "rmmod amdgpu_pmu"),
    ("module", {**UNLOADED, "lib/modules": None}, "install perf-weave-dkms"),
    ("module", {**UNLOADED, "proc/modules": None}, "loads no modules"),
    ("DKMS and headers", {"usr/sbin/dkms": None}, "apt install dkms"),
    ("DKMS and headers", {"lib/modules": None}, "apt install linux-headers-6.12.1"),
    ("DKMS and headers", {"lib/modules": None, **ROCKY}, "dnf install kernel-devel-6.12.1"),
    ("Secure Boot", {**UNLOADED, SECURE_BOOT: "\6\0\0\0\1"}, "mokutil --import"),
    ("provider", {"proc/77": None}, "perf weave serve"), ("provider", UNLOADED, "needs the module"),
    ("transport: module", UNLOADED, "needs the module"),
    ("transport: user_events", {f"{TRACING}/user_events_data": None}, "CONFIG_USER_EVENTS"),
    ("transport: uprobes", {f"{TRACING}/uprobe_events": None}, "CONFIG_UPROBE_EVENTS"),
    ("transport: uprobes", {TRACING: None}, "needs tracefs"),
    ("ROCm", {"dev/kfd": None}, "no AMD GPU"),
    ("ROCm", {"dev/kfd": None, **pci_gpu("0x1002")}, "modprobe amdgpu"),
    ("ROCm", {"opt": None}, "install ROCm 7.0"),
    ("ROCm", {"opt/rocm/.info/version": "6.4.1"}, "6.4.1 is too old"),
    ("CUDA", {"dev/nvidiactl": None}, "no NVIDIA GPU"),
    ("CUDA", {"dev/nvidiactl": None, **pci_gpu("0x10de")}, "modprobe nvidia"),
    pytest.param("CUDA", {**PLAIN_USER, "proc/driver/nvidia/params": "RmProfilingAdminOnly: 1\n"},
                 "NVreg_", marks=needs_cuda),
    ("PMU: amd_l3", {"proc/cpuinfo": cpuinfo(0x1b)}, "unsupported CPU (AuthenticAMD family 0x1b"),
    ("PMU: amd_df", {PMUS: None}, "modprobe amd_uncore"),
    ("PMU: amd_df", {PMUS: None, "sys/module/amd_uncore/refcnt": ""
                     }, "a kernel that knows this CPU"),
    ("PMU: amd_df", {PMUS: None, **VIRTUAL}, "virtual machine"),
    ("PMU: amd_df", PLAIN_USER, "perf_event_paranoid=0"),
    ("PMU: amd_umc", {f"{PMUS}/amd_umc_0": None}, "Linux 6.7"),
    ("PMU: power", {f"{PMUS}/power": None}, "modprobe rapl"),
    ("PMU: uncore_imc", {"proc/cpuinfo": cpuinfo(6, 0x8f, "GenuineIntel")
                         }, "modprobe intel_uncore"),
    ("HSMP", {"dev/hsmp": None}, "modprobe amd_hsmp"),
    ("HSMP", {"dev/hsmp": None, "sys/module/amd_hsmp/refcnt": ""}, "BIOS"),
    ("HSMP", {"dev/hsmp": None, **VIRTUAL}, "virtual machine"),
    ("HSMP", {"dev/hsmp": None, "proc/cpuinfo": cpuinfo(0x19, 0x61)}, "unsupported CPU"),
    ("memory map", {"proc/iomem": "00000000-00000000 : System RAM\n"}, "sudo"),
    ("memory map", {"proc/iomem": None}, "--iomem")])
def test_each_finding(capability, changes, message):
    finding = examine(changes)[capability]
    assert not finding["ok"] and message in finding["text"]


@needs_perf
def test_findings_of_permission(as_nobody):
    files = {"HSMP": "dev/hsmp", "ROCm": "dev/kfd", "transport: module": "dev/amdgpu_pmu_trace",
             "transport: uprobes": f"{TRACING}/uprobe_events"}
    findings = examine(dict.fromkeys(files.values(), 0), as_nobody)
    assert {name
            for name, finding in findings.items()
            if "no permission" in finding["text"]} == set(files)
    Path("root", TRACING).chmod(0)
    assert "no permission" in examine({}, as_nobody)["tracefs"]["text"]
