"""A training loop on the stand-in for CUDA's runtime, which runs at a steady rate of launches.

It prints the number of each hundredth step. Before it ends, it writes the times around its latest
launches to launches.json. A comment marks each line that a report should name.
"""
import argparse
import collections
import contextlib
import ctypes
import json
import os
import sys
import time

LAYERS = 19


class Dim3(ctypes.Structure):
    _fields_ = [(axis, ctypes.c_uint) for axis in "xyz"]


cudart = ctypes.CDLL("libcudart.so.13")
one = Dim3(1, 1, 1)
launches = collections.deque(maxlen=400_000)


def now():
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def launch(kernel):
    before = now()
    cudart.cudaLaunchKernel(kernel, one, one, None, ctypes.c_size_t(0), None)  # where: launch
    launches.append((before, now()))


def save_checkpoint(seconds):
    time.sleep(seconds)  # where: save_checkpoint


def pace(until):
    time.sleep(max(0, until - now()) / 1e9)  # where: pace


def train_step():
    for _ in range(LAYERS):
        launch(b"layer")
    launch(b"optimizer")


def parse_options():
    parser = argparse.ArgumentParser()
    parser.add_argument("steps", type=int)
    parser.add_argument("--rate", type=int, default=4000, help="launches a second")
    parser.add_argument("--range", help="the name of a range around each step")
    parser.add_argument("--slow", type=int, nargs="*", default=[], help="steps that take longer")
    parser.add_argument("--slow-by", type=float, default=0.5, help="seconds")
    parser.add_argument("--dump", type=int, nargs="*", default=[], help="steps that ask for one")
    parser.add_argument("--signal", type=int, help="the signal by which it ends")
    return parser.parse_args()


def main():
    options = parse_options()
    if options.range or options.dump:
        import perf_weave
    step_ns = (LAYERS + 1) * 10**9 // options.rate
    due = now()
    for step in range(options.steps):
        with perf_weave.range(options.range) if options.range else contextlib.nullcontext():
            train_step()
            if step in options.slow:
                save_checkpoint(options.slow_by)
                due = now()
            due = max(due + step_ns, now() - 2 * step_ns)
            pace(due)
        if step in options.dump:
            print("dump", perf_weave.dump(), flush=True)
        if step % 100 == 0:
            print(step, flush=True)
    with open("launches.json", "w") as file:
        json.dump(list(launches), file)
    sys.stdout.flush()
    if options.signal:
        os.kill(os.getpid(), options.signal)


main()
