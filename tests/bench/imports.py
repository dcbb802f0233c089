"""`report` on PyTorch's traces, beside `gzip -t`, at several sizes and for many ranks."""
import json
import os
import random
import subprocess
import sys
import tempfile

from common import ROUNDS, WEAVE, show, timed

HEAD = """{
  "schemaVersion": 1,
  "deviceProperties": [{"id": 0, "name": "Made-up GPU"}],
  "distributedInfo": {"backend": "nccl", "rank": %d, "world_size": 1024},
  "traceEvents": ["""
# One launch as Kineto writes it: a Python frame, an operator, a call, a kernel and a flow.
LAUNCH = """
  {
    "ph": "X", "cat": "python_function", "name": "model/layers.py({line}): forward", "pid": 4242, "tid": 4242,
    "ts": {python:.3f}, "dur": 21.{fraction},
    "args": {
      "Python parent id": {parent}, "Python id": {n}, "Ev Idx": {n}
    }
  },
  {
    "ph": "X", "cat": "cpu_op", "name": "aten::op{kind}", "pid": 4242, "tid": 4242,
    "ts": {operator:.3f}, "dur": 14.{fraction},
    "args": {
      "External id": {n},"Record function id": 0, "Input type": ["float", "float", "Scalar"], "Input Dims": [[64, {line}], [{line}, 512], []], "Ev Idx": {n}
    }
  },
  {
    "ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 4242, "tid": 4242,
    "ts": {call:.3f}, "dur": 5.{fraction},
    "args": {
      "External id": {n}, "cbid": 211, "correlation": {n}
    }
  },
  {
    "ph": "s", "id": {n}, "pid": 4242, "tid": 4242, "ts": {call:.3f},
    "cat": "ac2g", "name": "ac2g"
  },
  {
    "ph": "X", "cat": "kernel", "name": "{kernel}", "pid": 0, "tid": 7,
    "ts": {start:.3f}, "dur": 9.{fraction},
    "args": {
      "External id": {n}, "queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": {n}, "registers per thread": 32, "shared memory": 0, "blocks per SM": 7.75, "grid": [{line}, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": 48
    }
  },
  {
    "ph": "f", "id": {n}, "pid": 0, "tid": 7, "ts": {start:.3f},
    "cat": "ac2g", "name": "ac2g", "bp": "e"
  },""".replace("{\n", "{{\n").replace("  }", "  }}")  # noqa: E501
KERNEL = ("void at::native::vectorized_elementwise_kernel<4, at::native::Functor%d<float>, "
          "at::detail::Array<char*, 3> >(int, at::detail::Array<char*, 3>)")


def write_trace(path, size, rank=0):
    """Writes a gzipped trace of about `size` bytes, and returns its number of launches."""
    chance, now, count = random.Random(rank), 1_400_000_000_000.0, 0
    with open(path, "wb") as file, subprocess.Popen(["gzip"], stdin=subprocess.PIPE,
                                                    stdout=file) as gzip:
        size -= gzip.stdin.write((HEAD % rank).encode())
        while size > 0:
            count += 1
            now += 25 + 10 * chance.random()
            kind = chance.randrange(40)
            size -= gzip.stdin.write(
                LAUNCH.format(n=count, parent=count // 7, line=100 + kind, kind=kind,
                              fraction=chance.randrange(100, 1000), python=now,
                              operator=now + 2 + chance.random(), call=now + 6 + chance.random(),
                              start=now + 14 + chance.random(), kernel=KERNEL % kind if count %
                              50 else "ncclDevKernel_AllReduce").encode())
        gzip.stdin.write(b'\n  {"ph": "i", "name": "end", "ts": %d}\n]}\n' % now)
    return count


def report(path, launches, **options):
    seconds, text, memory = timed(WEAVE, "report", "--json", "-i", path, **options)
    result = json.loads(text)
    assert sum(device["dispatches"] for device in result["devices"]) == launches
    assert not result["losses"]
    return seconds, memory


def compare_sizes():
    launches = write_trace("50.gz", 50e6)
    rounds = [(timed("gzip", "-t", "50.gz")[0], report("50.gz", launches)[0])
              for _ in range(2 * ROUNDS)]
    gzip, small = map(min, zip(*rounds))
    show("A gzipped PyTorch trace of 50 MB: report, to gzip -t",
         f"{small:.3f} / {gzip:.3f} s = {small / gzip:.2f}", "at most 1.5", small <= 1.5 * gzip)
    for times, label in ((10, "500 MB"), (100, "5 GB")):
        print(f"Writing a trace of {label}", file=sys.stderr)
        launches = write_trace("large.gz", times * 50e6)
        seconds, memory = min(report("large.gz", launches, watch=True) for _ in range(2))
        show(f"At {label}: the time", f"{seconds / small:.1f} times", f"at most {1.2 * times:.0f}",
             seconds <= 1.2 * times * small)
        show(f"At {label}: the anonymous memory", f"{memory:.0f} MiB", "under 512", memory < 512)
    os.remove("large.gz")


def compare_ranks():
    print("Writing 1,024 ranks", file=sys.stderr)
    os.mkdir("few")
    os.mkdir("many")
    launches = [write_trace(f"many/rank{rank}.json.gz", 2e6, rank) for rank in range(1024)]
    for rank in range(128):
        os.link(f"many/rank{rank}.json.gz", f"few/rank{rank}.json.gz")
    rounds = [(report("few", sum(launches[:128]))[0], report("many", sum(launches))[0])
              for _ in range(3)]
    few, many = map(min, zip(*rounds))
    show("Ranks of 2 MB each: 1,024, to 128", f"{many:.2f} / {few:.2f} s = {many / few:.1f}",
         "at most 10", many <= 10 * few)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        compare_sizes()
        compare_ranks()
