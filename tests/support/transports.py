"""What `emitter known` must give, whichever transport carried it."""
from harness import PROGRAMS, by_name, report, weave_record


def long_name():
    name = ""
    while len(name) < 16384:
        name += f"k{len(name)}"
    return name[:16384]


def check_known(result):
    assert not result["losses"]
    assert [(d["identity"], d["name"], d["dispatches"], d["busy_ns"], d["span_ns"])
            for d in sorted(result["devices"], key=lambda d: d["identity"])] == [
        (f"0000:0{bus}:00.0", "made-up é GPU", 100, 70500, 100300) for bus in (1, 2)]
    assert sorted((k["name"], k["count"], k["total_ns"], k["launch_latency"]["max_ns"])
                  for k in result["kernels"]) == sorted(
        [(long_name(), 50, 35000, 200), ("short", 50, 35000, 200)] * 2)
    assert [(c["kind"], c["bytes"]) for c in result["copies"]] == [("to_host", 1 << 40)] * 2
    assert [(a["name"], a["count"], a["total_ns"]) for a in result["apis"]] == [
        ("launch?kernel", 200, 20000)]
    assert result["marks"] == [{"name": "esc?[31m", "count": 1}]
    assert [(r["name"], r["count"]) for r in result["ranges"]] == [("whole", 1)]
    counters = by_name(result["counters"])
    assert (counters["change"]["total"], counters["change"]["unit"]) == (-5, "things")
    assert counters["level"]["max"] == 0.125
    assert result["system"]["memory_total"]["max"] > 0


def check_transport(name, *flags, before=()):
    done = weave_record("--transport", name, *flags, "--", *before, PROGRAMS / "emitter", "known")
    assert f"transport: {name}" in done.stderr
    check_known(report())
