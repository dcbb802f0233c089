"""The ROCm and CUDA plugins, on the stand-ins of tests/fakes."""
import json
import re
from pathlib import Path

import pytest
from fakes import check_shaped, fake_log, needs_cuda, on_fake
from harness import PROGRAMS, TOP, by_name, needs_perf, report, run, weave_record

SIDE = ["--transport", "side", "--call-graph", "none"]
VENDORS = [pytest.param("rocm", "hip"), pytest.param("cuda", "cuda", marks=needs_cuda)]


def shaped(vendor, prefix, *flags, steps=50, fault="", more=(), **options):
    return weave_record(*SIDE, *flags, "--", PROGRAMS / f"{prefix}-shaped", steps, *more,
                        env=on_fake(vendor, fault), **options)


def counters():
    return {(c["name"], c["instance"]): c for c in report()["counters"]}


@pytest.mark.parametrize("vendor, prefix", VENDORS)
@pytest.mark.parametrize("ending, status", [([], 0), (["kill"], 137)])
def test_all_work_is_recorded_once(vendor, prefix, ending, status):
    shaped(vendor, prefix, more=ending, status=status)
    result = report()
    check_shaped(result, 50, prefix)
    assert [(r["name"], r["count"]) for r in result["ranges"]] == [("step", 100)]
    assert {(c["kind"], c["bytes"]) for c in result["copies"]} == {("to_device", 50 * 4096)}
    assert "hsa_signal_store_screlease" not in by_name(result["apis"])


@needs_perf
@pytest.mark.parametrize("vendor, prefix", VENDORS)
def test_kernels_have_their_launching_stack(vendor, prefix):
    weave_record("--no-gpu", PROGRAMS / f"{prefix}-shaped", 20, env=on_fake(vendor))
    run("perf-weave", "export", "-o", "gpu.folded")
    stacks = [line for line in Path("gpu.folded").read_text().splitlines() if "in_graph" in line]
    assert stacks and all("fake::launch" in line for line in stacks)


@pytest.mark.parametrize("vendor, prefix", VENDORS)
def test_an_adapter_that_is_refused_says_so_once(vendor, prefix):
    done = shaped(vendor, prefix, fault="busy")
    assert done.stdout == "finished\n" and done.stderr.count("The program runs on") == 1
    assert any("another profiler" in absent["cause"] for absent in report()["absent"])


@pytest.mark.parametrize("vendor, prefix", VENDORS)
def test_what_the_vendor_dropped_is_counted(vendor, prefix):
    shaped(vendor, prefix, fault="drops")
    assert [loss["count"] for loss in report()["losses"]] == [7]


def test_an_old_rocm_is_named():
    done = run("perf-weave", "run", PROGRAMS / "hip-shaped", env=on_fake("rocm", "old"))
    assert done.stdout == "finished\n" and "needs ROCm 7.0" in done.stderr


def test_rocm_counters():
    shaped("rocm", "hip", "--tracing.hsa", "--gpu.metrics", "GRBM_COUNT", "--gpu.metrics",
           "gl2c_hit", "--gpu.metrics", "GPU_UTIL", steps=300)
    found = counters()
    # The maximum over the XCCs for GRBM, and the sum for the rest.
    for gpu in (0, 1):
        assert found["grbm_count", f"gpu{gpu}"]["mean"] == pytest.approx(1e9 * (gpu + 1), 0.03)
        assert found["gl2c_hit", f"gpu{gpu}"]["mean"] == pytest.approx(2e8 * (gpu + 1), 0.03)
        assert found["gpu_util", f"gpu{gpu}"]["mean"] == pytest.approx(50)
    assert fake_log()["start gpu0"] == fake_log()["stop gpu0"] == 1
    assert by_name(report()["apis"])["hsa_signal_store_screlease"]["count"] == 1200


def test_sq_events_are_counted_inside_the_program():
    shaped("rocm", "hip", "--gpu.metrics", "SQ_WAVES", steps=500)
    # Counting starts with the first flush after a kernel, and ends with the last tick.
    assert 0.7 < counters()["sq_waves", "gpu1"]["total"] / (500 * 4 * 64) <= 1
    assert fake_log()["start gpu1"] == 1


def test_too_many_of_one_block_are_refused():
    flags = [f"--gpu.metrics=GRBM_{name}" for name in ("COUNT", "GUI_ACTIVE", "CP_BUSY")]
    assert "fewer counters of one block" in shaped("rocm", "hip", *flags).stderr
    check_shaped(report(), 50, "hip")


@needs_perf
def test_a_power_level_that_reads_zeros_is_explained():
    script = (
        "mount -t tmpfs none /sys/class && cd /sys/class && mkdir -p drm/renderD128/device && "
        "echo auto >drm/renderD128/device/power_dpm_force_performance_level && "
        "perf-weave stat -m gpu true")
    done = run("unshare", "-m", "sh", "-c", script, env=on_fake("rocm", "gfx11"), status=1)
    assert "amd-smi set -g 0 -l stable_std" in done.stderr


@needs_cuda
def test_cuda_counters_keep_their_own_times():
    done = shaped("cuda", "cuda", steps=500)
    assert "sampled by the device at 10000 Hz" in done.stderr
    found = counters()
    assert found["pcie_read_bytes", "gpu1"]["mean"] == pytest.approx(1e9, 1e-3)
    assert found["power", "gpu0"]["mean"] == pytest.approx(100)
    assert found["energy", "gpu0"]["mean"] == pytest.approx(100, 0.05)
    assert found["gfx_clock", "gpu0"]["max"] == 1980
    assert not {"nvlink_rx_bytes", "load"} & {name for name, _ in found}
    edges = run("/usr/bin/python3", "-c", "import perf_weave\n"
                "c = perf_weave.open('perf.data').counters()\n"
                "print(*(t for t, n, i in zip(c['time_ns'], c['name'], c['instance'])"
                " if (n, i) == ('sm_active', 'gpu0')))",
                env={"PYTHONPATH": str(TOP / "build" / "python")}).stdout.split()
    near = [edge for edge in map(int, edges) if (edge + 300_000) % 100_000_000 < 600_000]
    assert len(near) >= 9 and len(near) >= len(edges) - 2


@needs_cuda
@pytest.mark.parametrize("fault, metrics, said", [
    ("denied", [], "NVreg_RestrictProfilingToAdminUsers"),
    ("overflow", [], "buffer overflowed 1 times"),
    ("", ["nonsense"], "cannot sample nonsense"),
    ("", [f"sm__counter{i}.sum" for i in range(9)], "need 2 passes")])
def test_cuda_counters_that_fail_leave_the_trace(fault, metrics, said):
    done = shaped("cuda", "cuda", *(f"--gpu.metrics={name}"
                                    for name in metrics), fault=fault, steps=100)
    assert said in done.stderr
    assert report()["devices"][0]["dispatches"] == 400


@needs_cuda
def test_the_real_cupti_takes_the_defaults_in_one_pass():
    assert len(run(PROGRAMS / "pm-metrics", "GH100").stdout.split()) == 8


@needs_cuda
def test_stat_shows_watts_and_joules():
    done = run("perf-weave", "stat", "-m", "gpu", "-I", 0, "--json", "sleep", 0.5,
               env=on_fake("cuda"))
    row = json.loads(done.stdout)
    power = [m for m in row["metrics"] if m["name"] == "power" and m["instance"] == "gpu0"]
    assert power and all(m["total"] == pytest.approx(100 * row["seconds"], 0.15) for m in power)


def test_perf_weave_links_no_vendor_library():
    assert not re.search("cupti|cuda|nvidia|rocprof|hsa",
                         run("ldd", TOP / "build/bin/perf-weave").stdout)


def test_hardware_check_passes_on_opencl():
    assert "All checks passed" in run(TOP / "scripts" / "hardware-check", "opencl").stdout
