"""A training loop whose stall can be moved while it runs.

Usage: moving_stall.py [STEPS]

It stalls in load_batch, or in augment while the file "move" exists. With STEPS, it stalls in both.
It exits with 7 when the file "end" exists.
"""
import itertools
import os
import sys
import time

from planted_steps import Gpu


def load_batch():
    time.sleep(0.04)  # where: load_batch


def augment():
    deadline = time.monotonic() + 0.03
    while time.monotonic() < deadline: pass  # where: augment  # noqa: E701


def main():
    gpu = Gpu()
    steps = int(sys.argv[1]) if sys.argv[1:] else None
    for step in itertools.islice(itertools.count(), steps):
        if os.path.exists("end"):
            sys.exit(7)
        has_moved = os.path.exists("move")
        if steps or not has_moved:
            load_batch()
        if steps or has_moved:
            augment()
        gpu.launch("forward", 30)
        gpu.read_loss()
        print("step", step)


if __name__ == "__main__":
    main()
