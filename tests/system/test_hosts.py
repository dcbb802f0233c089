"""`stat`, `list`, `doctor`, `record` and `mem record` on made-up Xeon, Grace and Trento hosts.

Each made-up PMU has the type of the kernel's software PMU, and puts its terms in config1, which
that PMU ignores. So each of its events really opens, as cpu-clock, and counts 10^9 a second. A
counter's rate then shows how many events it adds up, and with which factors.
"""
import json
import os
import shutil
from pathlib import Path

import pytest
from harness import by_name, needs_perf, report, run

PMUS = "sys/bus/event_source/devices"
SOCKET_CPUS = sorted(os.sched_getaffinity(0))[:2]
ARM = "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd4f\n"

pytestmark = pytest.mark.skipif(len(SOCKET_CPUS) < 2, reason="each of two sockets needs a CPU")


def x86(vendor, family, model):
    return f"vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\nflags\t\t: fpu\n"


def pmu(name, cpus=SOCKET_CPUS, events=(), **bits_of_terms):
    terms = bits_of_terms or {"event": "0-7", "umask": "8-15"}
    files = {"type": "1", "cpumask": ",".join(map(str, cpus)),
             **{f"format/{term}": f"config1:{bits}" for term, bits in terms.items()},
             **{f"events/{event}": f"event={index}" for index, event in enumerate(events)}}
    return {f"{PMUS}/{name}/{file}": text for file, text in files.items()}


def xeon(model, imc="uncore_imc", events=()):
    return {"proc/cpuinfo": x86("GenuineIntel", 6, model),
            **pmu(f"{imc}_0", events=events), **pmu(f"{imc}_1", events=events),
            **pmu("uncore_imc_free_running_0")}


def grace():
    files = {"proc/cpuinfo": ARM}
    traffic = [f"{way}_bytes_{place}" for way in ("rd", "wr", "total") for place in ("loc", "rem")]
    for socket, cpu in enumerate(SOCKET_CPUS):
        files |= pmu(f"nvidia_scf_pmu_{socket}", [cpu], event="0-32", events=[
            "scf_cache", "scf_cache_refill", "scf_cache_wb", "cmem_rd_data", "cmem_wr_total_bytes",
            "gmem_rd_data", "gmem_wr_total_bytes"])
        for link in "nvlink_c2c0", "nvlink_c2c1", "cnvlink":
            files |= pmu(f"nvidia_{link}_pmu_{socket}", [cpu], traffic, event="0-32")
        files |= pmu(f"nvidia_pcie_pmu_{socket}", [cpu], traffic, event="0-32", root_port="40-49")
    return files


XEON_LINKS = {**pmu("uncore_upi_0"), **pmu("uncore_iio_free_running_0"),
              **pmu("uncore_iio_0", event="0-7", umask="8-15", ch_mask="36-47", fc_mask="48-50")}
TRENTO = {"proc/cpuinfo": x86("AuthenticAMD", 0x19, 0x30), **pmu("amd_l3"),
          **pmu("amd_df", event="0-7,32-35,59-60", umask="8-15")}
GRACE_RATES = {"l3_accesses": 1, "l3_misses": 1, "dram_cpu_read_bytes": 32,
               "dram_cpu_write_bytes": 1, "c2c_cpu_read_bytes": 32, "c2c_cpu_write_bytes": 1,
               "c2c_read_bytes": 4, "c2c_write_bytes": 4, "pcie_read_bytes": 2,
               "pcie_write_bytes": 2}


def dram(each_way):
    return {"dram_read_bytes": each_way, "dram_write_bytes": each_way, "dram_bytes": 2 * each_way}


def lay_out(files):
    """Writes the host's files under ./root. Its sockets have such ids as Arm's firmware gives."""
    shutil.rmtree("root", ignore_errors=True)
    cpus = "sys/devices/system/cpu"
    topology = {f"{cpus}/cpu{cpu}/topology/physical_package_id": str(socket)
                for cpu, socket in zip(SOCKET_CPUS, (36, 2364))}
    usual = {f"{cpus}/online": ",".join(map(str, SOCKET_CPUS)), f"{PMUS}/software/type": "1",
             "proc/sys/kernel/perf_event_paranoid": "0", **topology}
    for name, text in {**usual, **files}.items():
        Path("root", name).parent.mkdir(parents=True, exist_ok=True)
        Path("root", name).write_text(text + "\n")


def on_host(files, *arguments, status=0):
    """Runs perf-weave in a mount namespace in which the host's files hide this machine's."""
    lay_out(files)
    paths = [PMUS, "proc/cpuinfo", "sys/devices/system/cpu/online",
             *(f"sys/devices/system/cpu/cpu{cpu}/topology" for cpu in SOCKET_CPUS)]
    mounts = "".join(f"mount --bind root/{path} /{path} && " for path in paths)
    return run("unshare", "-m", "sh", "-c", mounts + 'exec perf-weave "$@"', "-", *arguments,
               status=status)


def stat(files, *flags, seconds=0.02):
    return json.loads(on_host(files, "stat", "-I", 0, "--json", *flags, "sleep", seconds).stdout)


def rates(metrics, socket):
    return {metric["name"]: metric["value"] / 1e9 for metric in metrics
            if metric["instance"] == socket and metric["unit"] in ("/s", "B/s")}


def doctor(files):
    lay_out(files)
    findings = json.loads(run("perf-weave", "doctor", "--json", "--root", "root").stdout)
    return {finding["capability"].removeprefix("PMU: "): finding["ok"] or finding["text"]
            for finding in findings["findings"] if finding["capability"][:4] in ("PMU:", "HSMP")}


@needs_perf
@pytest.mark.parametrize("files, expected", [
    ({**xeon(0x8f), **XEON_LINKS}, {**dram(2 * 64), "upi_out_bytes": 64 / 9, "upi_in_bytes": 64 / 9,
                                    "pcie_read_bytes": 4, "pcie_write_bytes": 4}),
    (xeon(0x8f, events=["cas_count_read", "cas_count_write"]), dram(2 * 64)),
    (xeon(0xcf, imc="uncore_type_6"), dram(2 * 64)), (xeon(0xad), dram(2 * 2 * 64)),
    (TRENTO, {"dram_bytes": 8 * 64}), (grace(), GRACE_RATES),
], ids=["sapphire", "sapphire-with-names", "emerald-unknown-to-the-kernel", "granite", "trento",
        "grace"])
def test_stat_adds_up_each_sockets_events(files, expected):
    metrics = stat(files, seconds=0.3)["metrics"]
    for socket in "socket0", "socket1":
        assert rates(metrics, socket) == pytest.approx(expected, 0.2)


@needs_perf
def test_stat_says_why_a_group_is_absent():
    warnings = stat(grace())["warnings"]
    assert "no power: perf-weave has no such counter for this CPU (NVIDIA Grace)" in warnings
    assert not any("xgmi" in warning or "upi" in warning for warning in warnings)
    [warning] = stat(xeon(0x8f), "-m", "memory,upi")["warnings"]
    assert warning.startswith("no upi: ") and "intel_uncore" in warning


@needs_perf
def test_trentos_events_are_called_a_guess():
    [warning] = stat(TRENTO, "-m", "memory")["warnings"]
    assert "a guess" in warning and warning in on_host(TRENTO, "list", "uncore/*").stdout


@needs_perf
def test_grace_is_listed_recorded_and_reported():
    listing = json.loads(on_host(grace(), "list", "--json", "uncore/*").stdout)
    assert {counter["name"]: counter["devices"] for counter in listing["counters"]
            } == dict.fromkeys(GRACE_RATES, ["socket0", "socket1"])
    assert listing["absent"] == []
    on_host(grace(), "record", "--no-cpu", "--no-tracing", "--no-process", "sleep", 0.5)
    metrics = report()["metrics"]
    assert rates(metrics, "socket1") == pytest.approx(GRACE_RATES, 0.2)
    assert by_name(metrics)["l3_miss_ratio"]["value"] == pytest.approx(100, 0.2)


@needs_perf
@pytest.mark.parametrize("event", ["amd_l3/l3_lookup_state.l3_miss/", "l3_lookup_state.l3_miss"])
def test_a_name_from_perfs_tables_is_refused_with_the_remedy(event):
    assert "perf list --details" in on_host(TRENTO, "stat", "-e", event, "true", status=1).stderr


@needs_perf
def test_ibs_that_gives_no_address_is_not_used():
    done = on_host({**TRENTO, f"{PMUS}/ibs_op/type": "1", f"{PMUS}/ibs_op/format/x": "config1:0"},
                   "mem", "record", "-N", "--no-bpf-event", "-o", "perf.data", "true")
    assert "minor-faults, as IBS gives no physical addresses here" in done.stderr


def test_doctor_names_only_graces_pmus():
    assert doctor(grace()) == dict.fromkeys(
        ["nvidia_scf_pmu", "nvidia_nvlink_c2c", "nvidia_pcie_pmu"], True)


@pytest.mark.parametrize("files, capability, text", [
    ({"proc/cpuinfo": ARM, "sys/devices/soc0/soc_id": "jep106:036b:0241"}, "nvidia_scf_pmu",
     "modprobe arm_cspmu_module"),
    ({"proc/cpuinfo": ARM}, "uncore", "unsupported CPU (not x86)"),
    (xeon(0x6a), "uncore_imc", "lacks the events of this CPU"),
    (xeon(0xad), "uncore_upi", "modprobe intel_uncore"), (TRENTO, "HSMP", "modprobe amd_hsmp")])
def test_doctor_gives_the_remedy(files, capability, text):
    assert text in doctor(files)[capability]
