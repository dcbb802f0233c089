"""Runs a made-up job on a made-up GPU, and writes what the PyTorch profiler would have seen.

It shares no code or method with the product's replay: it just runs the job from its start, with
whatever durations it is given. Times are in microseconds.
"""
import contextlib
import itertools

import kineto

LAUNCH_US, LATENCY_US = 5, 10


class Rank:
    """One process, with one thread and one GPU. `factors` scale what has those names."""

    def __init__(self, factors=None, number=0):
        self.factors, self.number = factors or {}, number
        self.now = 1000
        self.events, self.work = [], []
        self.queue_ends, self.last_launches = {}, {}
        self.correlations = itertools.count(1)

    def scaled(self, name, us):
        return us * self.factors.get(name, 1)

    def compute(self, name, us, category="python_function"):
        us = self.scaled(name, us)
        label = f"train.py(7): {name}" if category == "python_function" else name
        self.events.append(kineto.span(category, label, self.now, us))
        self.now += us

    @contextlib.contextmanager
    def inside(self, name, category="user_annotation"):
        start = self.now
        yield
        self.events.append(kineto.span(category, name, start, self.now - start))

    def call(self, name, us):
        correlation = next(self.correlations)
        self.events.append(kineto.span("cuda_runtime", name, self.now, us, correlation=correlation))
        self.now += us
        return correlation

    def ready_time(self, queue):
        """When work would start, if it were launched now."""
        return max(self.now + LAUNCH_US + LATENCY_US, self.queue_ends.get(queue, 0))

    def add_work(self, category, name, correlation, queue, start, end, **more):
        self.events.append(
            kineto.span(category, name, start, end - start, self.number, queue, device=self.number,
                        stream=queue, correlation=correlation, **more))
        self.work.append((start, end))
        self.queue_ends[queue], self.last_launches[queue] = end, correlation

    def launch(self, name, us, queue=7):
        start = self.ready_time(queue)
        self.add_work("kernel", name, self.call("cudaLaunchKernel", LAUNCH_US), queue, start,
                      start + self.scaled(name, us))

    def copy_pageable(self, us, size, queue=7):
        """The call returns only when the data has gone."""
        start = self.ready_time(queue)
        self.add_work("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)",
                      self.call("cudaMemcpyAsync", start + us - self.now), queue, start, start + us,
                      bytes=size)

    def make_wait(self, queue, other):
        record, start = self.call("cudaEventRecord", 1), self.now
        self.events.append(
            kineto.span("cuda_sync", "Stream Wait Event", start, 1, self.number, queue,
                        device=self.number, stream=queue,
                        correlation=self.call("cudaStreamWaitEvent", 1), wait_on_stream=other,
                        wait_on_cuda_event_record_corr_id=record))
        self.queue_ends[queue] = max(self.queue_ends.get(queue, 0), self.queue_ends[other])

    def synchronize(self, function="print_loss"):
        if self.factors.get(function) == 0:
            return
        with self.inside(f"train.py(9): {function}", "python_function"):
            end = max(*self.queue_ends.values(), self.now + 1)
            self.call("cudaDeviceSynchronize", end - self.now)


def all_reduce(ranks, us, name="ncclDevKernel_AllReduce", queue=7):
    starts = [rank.ready_time(queue) for rank in ranks]
    for rank, start in zip(ranks, starts):
        rank.add_work("kernel", name, rank.call("cudaLaunchKernel", LAUNCH_US), queue, start,
                      max(starts) + us)


class Job:
    """Calls step(ranks, index) for each step."""

    def __init__(self, step, factors=None, steps=10, ranks=1):
        self.ranks = [Rank(factors, number) for number in range(ranks)]
        for index in range(steps):
            step(self.ranks, index)

    @property
    def ns(self):
        """From the first work of any GPU to the last."""
        work = [times for rank in self.ranks for times in rank.work]
        return round(1000 * (max(end for _, end in work) - min(start for start, _ in work)))

    def write(self, name="rank"):
        return [kineto.write(f"{name}{rank.number}.json", rank.events, host_name="node",
                             distributedInfo={"rank": rank.number, "world_size": len(self.ranks)})
                for rank in self.ranks]
