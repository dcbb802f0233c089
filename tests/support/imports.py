"""What the tests of the importers share."""
import json

from harness import SHARED, by_name, run

TRACES = SHARED / "gpu-traces"


def query(path, sql):
    """Returns the rows as tuples."""
    rows = json.loads(run("perf-weave", "query", "--json", "-i", path, "--", sql).stdout)["rows"]
    return [tuple(row.values()) for row in rows]


def refusal(*paths, **options):
    return run("perf-weave", "report", "-i", *paths, status=1, **options).stderr


def causes_of(device):
    return {cause["cause"]: cause["ns"] for cause in device["idle"]}


def places_of(device, cause):
    places = by_name(device["idle"], "cause")[cause]["where"]
    return {place["function"]: place["ns"] for place in places}


def count_losses(result):
    return sum(loss["count"] for loss in result["losses"])


def check_scene(result, lost=0):
    """Compares a report with the scene that traces.py describes."""
    (device,) = result["devices"]
    assert (device["dispatches"], device["span_ns"], device["busy_ns"]) == (2, 450_000, 150_000)
    assert causes_of(device) == {"unknown": 290_000, "api_call": 5000, "launch_latency": 5000}
    assert {kernel["name"]: kernel["launch_latency"]["total_ns"]
            for kernel in result["kernels"]} == {"gemm": 10_000, "relu": 10_000}
    assert count_losses(result) == lost
    assert device["lead_ns"] + device["tail_ns"] < 10**6
    return device
