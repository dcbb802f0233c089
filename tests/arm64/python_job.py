"""Launches kernels on the stand-in for CUDA's runtime, and stalls between them in three ways."""
import ctypes
import time


class Dim3(ctypes.Structure):
    _fields_ = [(axis, ctypes.c_uint) for axis in "xyz"]


cudart = ctypes.CDLL("libcudart.so.13")
libc = ctypes.CDLL(None)
NANOSLEEP = 101
one = Dim3(1, 1, 1)


def launch():
    cudart.cudaLaunchKernel(b"gemm", one, one, None, ctypes.c_size_t(0), None)  # where: launch


def nap():
    time.sleep(0.3)  # where: nap


def nap_in_leaf():
    """syscall() calls nothing, so it leaves its return address in a register."""
    libc.syscall(NANOSLEEP, (ctypes.c_long * 2)(0, 300_000_000), None)  # where: nap_in_leaf


def spin():
    sum(range(2_000_000))  # where: spin


for _ in range(3):
    launch()
    nap()
    launch()
    nap_in_leaf()
    launch()
    spin()
launch()
