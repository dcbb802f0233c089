"""Writes small traces in the PyTorch profiler's format. Times are in microseconds."""
import json
from pathlib import Path

HOSTILE = ["</script><b>", '=cmd|"x";y', "esc\033[31m\n<img src=x onerror=alert(1)>"]


def span(category, name, start, length, pid=10, tid=10, **args):
    return {
        "ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": start,
        "dur": length, "args": args}


def launched(name, number, call, start, length, stream=7):
    return [
        span("cuda_runtime", "cudaLaunchKernel", call, 2, correlation=number),
        span("kernel", name, start, length, 0, stream, device=0, stream=stream, correlation=number)]


def write(path, events, **more):
    Path(path).write_text(json.dumps({"traceEvents": events, **more}))
    return path


def scene(origin=5_000_000_000, pid=10):
    """The scene of traces.py."""
    events = [
        *launched("gemm", 1, 10, 20, 100),
        span("python_function", "data.py(4): load_batch", 120, 280),
        *launched("relu", 2, 410, 420, 50)]
    for event in events:
        event["ts"] += origin
        if event["cat"] != "kernel":
            event.update(pid=pid, tid=pid, dur=5 if event["cat"] == "cuda_runtime" else 280)
    return events
