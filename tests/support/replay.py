"""Replays a GPU trace, given as tables of API calls and kernels, through the module.

Usage: replay.py [--v1] API.csv KERNELS.csv
With --v1 it does as AMD's emitter: version-1 batches alone, at the end, dispatches first.
"""
import csv
import os
import sys

import abi


def read(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def replay(api_path, kernels_path, v1):
    calls, kernels = read(api_path), read(kernels_path)
    shift = abi.now() - max(int(row["end_ns"]) for row in calls + kernels)
    ids = {name: n for n, name in enumerate(sorted({row["name"] for row in kernels}), 1)}

    def times(row):
        return int(row["start_ns"]) + shift, int(row["end_ns"]) + shift

    def pack_call(pack, row):
        return pack(row["name"].encode(), int(row["correlation_id"]), *times(row), int(row["tid"]))

    def pack_kernel(pack, row, **more):
        group = [int(row[f"block_{axis}"]) for axis in "xyz"]
        grid = [int(row[f"blocks_{axis}"]) * size for axis, size in zip("xyz", group)]
        return pack(int(row["correlation_id"]), ids[row["name"]], *times(row), int(row["gpu"]),
                    int(row["queue"]), grid=grid, group=group, **more)

    if v1:
        batches = [(abi.DISPATCH, [pack_kernel(abi.v1_dispatch, row) for row in kernels]),
                   (abi.HIP, [pack_call(abi.v1_api, row) for row in calls])]
    else:
        batches = [(abi.HIP, [pack_call(abi.api, row)]) for row in calls]
        batches += [(abi.NAME, abi.name_chunks(n, name.encode())) for name, n in ids.items()]
        batches.append((abi.DISPATCH, [pack_kernel(abi.dispatch, row, name=row["name"].encode())
                                       for row in kernels]))

    fd = os.open(abi.EMIT_DEVICE, os.O_RDWR)
    assert abi.read_u32(fd, abi.V1_VERSION) == 1
    for stream, records in batches:
        assert abi.batch(fd, abi.V1_BATCH if v1 else abi.EMIT, stream, records) == 0
    os.close(fd)


if __name__ == "__main__":
    replay(*sys.argv[-2:], v1="--v1" in sys.argv)
