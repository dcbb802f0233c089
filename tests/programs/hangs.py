"""A job on the stand-in for CUDA that works for a while, and then hangs in one of several ways.

Usage: hangs.py SCENE

It writes the file "hung.RANK", with its pid, just before it hangs. Most scenes have to be killed.
A comment marks each line that a report should name.
"""
import ctypes
import os
import signal
import sys
import threading
import time
from pathlib import Path

HOUR_NS = 3600 * 10**9
RANK = int(os.environ.get("OMPI_COMM_WORLD_RANK", os.environ.get("RANK", 0)))
cuda = ctypes.CDLL("libcudart.so.13")


class Dim3(ctypes.Structure):
    _fields_ = [(axis, ctypes.c_uint) for axis in "xyz"]


def arguments(name, ns=0):
    """Those of cudaLaunchKernel. A kernel whose name starts with "spin" runs for that long."""
    length = ctypes.pointer(ctypes.pointer(ctypes.c_uint64(ns)))
    return name, Dim3(1, 1, 1), Dim3(1, 1, 1), length, ctypes.c_size_t(0), None


def work(seconds=0.2):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        cuda.cudaLaunchKernel(*arguments(b"step"))
        time.sleep(0.005)


def announce():
    Path(f"pid.{RANK}").write_text(str(os.getpid()))
    Path(f"pid.{RANK}").rename(f"hung.{RANK}")


def doze():
    time.sleep(3600)  # where: doze


def lock():
    """The other threads fall asleep before a window of two seconds begins."""
    threading.Thread(target=doze, daemon=True).start()
    libc, native = ctypes.CDLL(None), ctypes.c_ulong()
    libc.pthread_create(ctypes.byref(native), None, libc.pause, None)
    work(1.2)
    taken = threading.Lock()
    taken.acquire()
    announce()
    taken.acquire()  # where: lock


def endless(name=b"spin_endless", ns=HOUR_NS):
    work()
    for _ in range(10):
        cuda.cudaLaunchKernel(*arguments(b"finished"))
    cuda.cudaLaunchKernel(*arguments(name, ns))  # where: endless
    for _ in range(3):
        cuda.cudaLaunchKernel(*arguments(b"queued"))
    announce()
    cuda.cudaDeviceSynchronize()  # where: synchronize


def recovers():
    endless(ns=2 * 10**9)
    work()


def killed():
    """A watchdog kills the process a while after it has hung."""
    def watch():
        while not Path(f"hung.{RANK}").exists():
            time.sleep(0.01)
        time.sleep(1.2)
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch).start()
    endless()


def graph():
    """Five graphs finish, an empty one follows, and the last hangs after a hundred nodes."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    stream, captured, ready = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    cuda.cudaStreamCreate(ctypes.byref(stream))
    for name, ns, count in ((b"node", 0, 5), (None, 0, 1), (b"spin_node", HOUR_NS, 1)):
        cuda.cudaStreamBeginCapture(stream, 0)
        for node in [b"node"] * 100 + [name] if name else []:
            cuda.cudaLaunchKernel(*arguments(node, ns)[:-1], stream)
        cuda.cudaStreamEndCapture(stream, ctypes.byref(captured))
        cuda.cudaGraphInstantiateWithFlags(ctypes.byref(ready), captured, ctypes.c_uint64(0))
        for _ in range(count):
            cuda.cudaGraphLaunch(ready, stream)  # where: graph
    announce()
    cuda.cudaDeviceSynchronize()


def nccl():
    if RANK == 0:
        return endless(b"spin_ncclDevKernel_AllReduce")
    work()
    announce()
    doze()


def mpi():
    library = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
    world = ctypes.byref(ctypes.c_char.in_dll(library, "ompi_mpi_comm_world"))
    library.MPI_Init(None, None)
    for _ in range(20):
        cuda.cudaLaunchKernel(*arguments(b"step"))
        library.MPI_Barrier(world)
    announce()
    if RANK == 1:
        doze()
    library.MPI_Barrier(world)  # where: barrier


def opencl():
    import pyopencl as cl
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    commands = cl.CommandQueue(context)
    kernel = cl.Program(context, "kernel void held() {}").build().held
    kernel(commands, (1,), None, wait_for=[never := cl.UserEvent(context)])  # where: opencl
    announce()
    never.wait()


def rests():
    """This one does not hang."""
    work()
    time.sleep(1.2)


globals()[sys.argv[1]]()
