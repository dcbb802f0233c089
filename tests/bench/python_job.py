"""The jobs that python.py and top.py record.

Usage: python_job.py loop FILE | launches COUNT | paced COUNT
"""
import ctypes as c
import sys
import time
from pathlib import Path


def tick():
    return time.perf_counter_ns()


def loop(path):
    """Writes the share of its time in which it was not held up.

    A virtual machine's speed drifts by more than a recording costs. So the loop does not count its
    turns, but adds up the gaps of over a microsecond between two of them.
    """
    start = previous = tick()
    lost = 0
    while previous - start < 1_000_000_000:
        now = tick()
        if now - previous > 1000:
            lost += now - previous
        previous = now
    Path(path).write_text(str(1 - lost / (previous - start)))


def launch_from_depth(depth, count, launch, arguments):
    if depth > 1:
        return launch_from_depth(depth - 1, count, launch, arguments)
    start = time.thread_time_ns()
    for _ in range(count):
        launch(*arguments)
    return (time.thread_time_ns() - start) / count


def set_up_opencl():
    cl = c.CDLL("libOpenCL.so.1")
    for made in ("Context", "CommandQueue", "ProgramWithSource", "Kernel", "UserEvent"):
        getattr(cl, "clCreate" + made).restype = type("Handle", (c.c_void_p,), {})
    platform, device = c.c_void_p(), c.c_void_p()
    cl.clGetPlatformIDs(1, c.byref(platform), None)
    cl.clGetDeviceIDs(platform, c.c_ulong(0xffffffff), 1, c.byref(device), None)
    context = cl.clCreateContext(None, 1, c.byref(device), None, None, None)
    queue = cl.clCreateCommandQueue(context, device, c.c_ulong(0), None)
    source = c.c_char_p(b"kernel void nothing() {}")
    program = cl.clCreateProgramWithSource(context, 1, c.byref(source), None, None)
    cl.clBuildProgram(program, 0, None, b"", None, None)
    kernel = cl.clCreateKernel(program, b"nothing", None)
    return cl, context, queue, kernel


def launches(count):
    """Prints the CPU time of a launch in ns. A user event holds the queue back meanwhile."""
    cl, context, queue, kernel = set_up_opencl()
    gate = cl.clCreateUserEvent(context, None)
    cl.clEnqueueMarkerWithWaitList(queue, 1, c.byref(gate), None)
    # The module and this function are two of the 40 frames.
    print(launch_from_depth(38, int(count), cl.clEnqueueTask, (queue, kernel, 0, None, None)))
    cl.clSetUserEventStatus(gate, 0)
    cl.clFinish(queue)


def paced(count):
    """Launches once a millisecond, from 40 frames deep, and computes in between."""
    cl, _, queue, kernel = set_up_opencl()
    start = tick()
    for launched in range(int(count)):
        while tick() < start + launched * 1_000_000:
            pass
        launch_from_depth(38, 1, cl.clEnqueueTask, (queue, kernel, 0, None, None))
    cl.clFinish(queue)


{"loop": loop, "launches": launches, "paced": paced}[sys.argv[1]](sys.argv[2])
