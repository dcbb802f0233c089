"""Writes small traces in the PyTorch profiler's format. Times are in microseconds."""
import json
from pathlib import Path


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
