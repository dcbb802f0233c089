"""Launches kernels on the stand-in for CUDA's runtime, and stalls between them in two ways."""
import ctypes
import time


class Dim3(ctypes.Structure):
    _fields_ = [(axis, ctypes.c_uint) for axis in "xyz"]


cudart = ctypes.CDLL("libcudart.so.13")
one = Dim3(1, 1, 1)


def launch():
    cudart.cudaLaunchKernel(b"gemm", one, one, None, ctypes.c_size_t(0), None)  # where: launch


def nap():
    time.sleep(0.3)  # where: nap


def spin():
    sum(range(2_000_000))  # where: spin


for _ in range(3):
    launch()
    nap()
    launch()
    spin()
launch()
