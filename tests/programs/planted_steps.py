"""Scenes of planted_steps.c on pyopencl, with the same arguments and output.

Usage: planted_steps.py SCENE [steps=COUNT] [NAME=FACTOR]...

The loader is a process that fills a queue, as PyTorch's is.
"""
import multiprocessing
import struct
import sys
import time
from pathlib import Path

import pyopencl as cl

PREFETCHED_BATCHES = 2
RARE_STEP = 17
settings = {"steps": 30, **dict.fromkeys(
    ["embed", "forward", "side_branch", "update", "decode_batch", "log_metrics", "build_inputs",
     "print_loss", "rare_path"], 1)}


def scaled_ns(name, ms):
    return int(ms * 1e6 * settings[name])


def steps():
    return range(int(settings["steps"]))


class Gpu:
    def __init__(self):
        context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
        self.queue, self.side_queue = cl.CommandQueue(context), cl.CommandQueue(context)
        program = cl.Program(context, Path(__file__).with_suffix(".cl").read_text()).build()
        self.kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
        self.loss = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
        self.first_launch_ns = None

    def launch(self, name, ms, queue=None, after=None):
        kernel = self.kernels[name]
        kernel.set_arg(0, struct.pack("q", scaled_ns(name, ms)))
        self.first_launch_ns = self.first_launch_ns or time.monotonic_ns()
        return cl.enqueue_nd_range_kernel(queue or self.queue, kernel, (1,), (1,), wait_for=after)

    def read_loss(self):
        cl.enqueue_copy(self.queue, bytearray(4), self.loss)


# Each of these spins in its own frame, so that it is the innermost function on the stack.
def decode_batch(ms):
    deadline = time.monotonic_ns() + scaled_ns("decode_batch", ms)
    while time.monotonic_ns() < deadline:
        pass


def log_metrics(ms):
    deadline = time.monotonic_ns() + scaled_ns("log_metrics", ms)
    while time.monotonic_ns() < deadline:
        pass


def build_inputs(ms):
    deadline = time.monotonic_ns() + scaled_ns("build_inputs", ms)
    while time.monotonic_ns() < deadline:
        pass


def rare_path(ms):
    deadline = time.monotonic_ns() + scaled_ns("rare_path", ms)
    while time.monotonic_ns() < deadline:
        pass


def loader_process(batches, decode_ms):
    for step in steps():
        decode_batch(decode_ms)
        batches.put(step)


def next_batch(batches):
    return batches.get()


def train_with_loader(gpu, decode_ms, forward_ms):
    forking = multiprocessing.get_context("fork")
    batches = forking.Queue(PREFETCHED_BATCHES)
    forking.Process(target=loader_process, args=(batches, decode_ms), daemon=True).start()
    for _ in steps():
        next_batch(batches)
        gpu.launch("forward", forward_ms)
        gpu.read_loss()


def slow_loader(gpu):
    train_with_loader(gpu, decode_ms=24, forward_ms=9)


def hidden_loader(gpu):
    train_with_loader(gpu, decode_ms=14, forward_ms=24)


def hidden_host(gpu):
    for _ in steps():
        gpu.launch("forward", 24)
        log_metrics(14)
        gpu.read_loss()


def print_loss(gpu):
    if settings["print_loss"] != 0:
        cl.enqueue_copy(gpu.queue, bytearray(4), gpu.loss)


def needless_wait(gpu):
    for _ in steps():
        build_inputs(10)
        gpu.launch("forward", 14)
        print_loss(gpu)


def two_queues(gpu):
    for _ in steps():
        embedded = gpu.launch("embed", 6)
        branched = gpu.launch("side_branch", 16, gpu.side_queue, after=[embedded])
        gpu.launch("forward", 8)
        gpu.launch("update", 2, after=[branched])
        gpu.read_loss()


def rare_stall(gpu):
    for step in steps():
        gpu.launch("forward", 12)
        gpu.read_loss()
        if step == RARE_STEP:
            rare_path(250)
        gpu.launch("update", 4)


def healthy(gpu):
    previous = None
    for _ in steps():
        build_inputs(2)
        gpu.launch("forward", 16)
        done = gpu.launch("update", 6)
        if previous:
            previous.wait()
        previous = done


SCENES = {scene.__name__: scene for scene in (
    slow_loader, hidden_loader, hidden_host, needless_wait, two_queues, rare_stall, healthy)}


def main(scene, *changes):
    for name, value in (change.split("=") for change in changes):
        if name not in settings:
            sys.exit(f"nothing is named {name}")
        settings[name] = float(value)
    gpu = Gpu()
    SCENES[scene](gpu)
    gpu.queue.finish()
    print(time.monotonic_ns() - gpu.first_launch_ns)


if __name__ == "__main__":
    main(*sys.argv[1:])
