"""Launches OpenCL kernels from Python, with a spin and a sleep between them.

It prints the same three columns as stalls.cpp does.
"""
import ctypes as c
import time

cl = c.CDLL("libOpenCL.so.1")
for made in ("Context", "CommandQueue", "ProgramWithSource", "Kernel"):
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


def augment():
    end = time.monotonic() + 0.05
    while time.monotonic() < end:
        pass


def rest():
    time.sleep(0.05)


def launch():
    assert cl.clEnqueueTask(queue, kernel, 0, None, None) == 0
    cl.clFinish(queue)


def run_delay_ns():
    with open("/proc/thread-self/schedstat") as schedstat:
        return int(schedstat.read().split()[1])


stalls = [augment, rest] * 5 + [augment]
run_delays = dict.fromkeys(stalls, 0)
launch()
for stall in stalls:
    delay_before = run_delay_ns()
    stall()
    run_delays[stall] += run_delay_ns() - delay_before
    launch()
for stall, delay in run_delays.items():
    print(stall.__name__, stalls.count(stall) * 50_000_000, delay)
