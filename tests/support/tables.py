"""Queries the tables, and makes up a small job whose right answers are known."""
import json

import kineto
from harness import run

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
# make test-full has the larger of these.
PYARROW = "python=3.13 pyarrow-core"
DATAFRAMES = "python=3.13 pyarrow pandas polars python-duckdb dask-core distributed"


def query(sql, *inputs, flags=()):
    return json.loads(
        run("perf-weave", "query", *flags, "--json", "-i", *inputs, sql).stdout)["rows"]


def values(sql, *inputs, **options):
    return [tuple(row.values()) for row in query(sql, *inputs, **options)]


def write_rank(rank, late=0, host="node"):
    """Two steps of 1,000 us. Each has a copy and three kernels, and then an all-reduce.

    The all-reduce starts `late` us after 500, and ends at 900 on every rank. Ranks whose numbers
    differ by four share a pid and a GPU's number, and so need different hosts.
    """
    events = []
    for step in range(2):
        at, number = 1000 * (step + 1), 10 * step
        events += [
            kineto.span("user_annotation", "step", at, 950),
            kineto.span("user_annotation", "forward", at + 50, 200),
            kineto.span("python_function", "train.py(7): main", at + 1, 900),
            kineto.span("python_function", "nn.Module: Linear_0", at + 60, 100),
            kineto.span("python_function", "model.py(21): forward", at + 70, 80),
            kineto.span("cpu_op", "aten::linear", at + 80, 60),
            kineto.span("cpu_op", "aten::addmm", at + 90, 30),
            kineto.span("cpu_op", "aten::relu", at + 200, 30),
            kineto.span("cuda_runtime", "cudaMemcpyAsync", at + 10, 2, correlation=number + 1),
            kineto.span("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", at + 20, 20, 0, 7,
                        device=0, stream=7, correlation=number + 1, bytes=100_000),
            *kineto.launched("gemm", number + 2, at + 100, at + 110, 90 + step),
            *kineto.launched("relu", number + 3, at + 210, at + 220, 10),
            *kineto.launched("update", number + 4, at + 400, at + 480, 50),
            *kineto.launched(ALL_REDUCE, number + 5, at + 490 + late, at + 500 + late, 400 - late,
                             stream=20)]
    for event in events:
        if "device" in event["args"]:
            event["pid"] = event["args"]["device"] = rank % 4
        else:
            event["pid"] = event["tid"] = 10 + rank % 4
    return kineto.write(f"rank{rank}.json", events, distributedInfo={"rank": rank},
                        host_name=host)
