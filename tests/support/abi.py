"""The module's ioctls, by number and byte layout. Written apart from the headers, to pin them."""
import contextlib
import ctypes
import fcntl
import os
import platform
import struct
import time

PERF_EVENT_OPEN = 241 if platform.machine() == "aarch64" else 298
EMIT_DEVICE = "/dev/amdgpu_pmu_trace"
V1_DISPATCH, V1_HSA, V1_HIP = 0x40404701, 0x40684702, 0x40684703
V1_BATCH, V1_ENABLED, V1_VERSION = 0x40104704, 0x80044705, 0x80044706
EMIT = 0x40104740
DISPATCH, HSA, HIP, COPY, NAME, DEVICE = range(6)
MARK, COUNTER = 15, 16

PROVIDE_DEVICE = "/dev/weave_pmu"
DECLARE, WANTED, PUSH = 0x41084750, 0x98084751, 0x40104752

libc = ctypes.CDLL(None, use_errno=True)


def now():
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def ioctl(fd, request, argument):
    """Returns 0 or the errno. The argument is bytes, or a raw address."""
    pointer = ctypes.c_void_p(argument) if isinstance(argument, int) else argument
    result = libc.ioctl(fd, ctypes.c_ulong(request), pointer)
    assert result in (0, -1)
    return ctypes.get_errno() if result else 0


def read_u32(fd, request):
    return struct.unpack("I", fcntl.ioctl(fd, request, bytes(4)))[0]


def batch(fd, request, stream, records):
    data = ctypes.create_string_buffer(b"".join(records))
    return ioctl(fd, request, struct.pack("IIQ", stream, len(records), ctypes.addressof(data)))


def v1_dispatch(corr, kernel, start, end, agent=0, queue=0, grid=(1, 1, 1), group=(1, 1, 1)):
    packed = group[0] & 0x3ff | (group[1] & 0x3ff) << 10 | group[2] << 20
    return struct.pack("5Q6I", corr, corr, kernel, start, end, agent, queue, *grid, packed)


def dispatch(*arguments, name=b"", group=(1, 1, 1), **options):
    return v1_dispatch(*arguments, group=group, **options) + struct.pack("4I48s", *group, 0, name)


def v1_api(name, corr, start, end, tid=0, kind=5, operation=7):
    return struct.pack("2I3Q2I64s", kind, operation, corr, start, end, tid, 0, name)


def api(name, corr, start, end, tid=0, kind=5, operation=7):
    return struct.pack("2I3QI64sI", kind, operation, corr, start, end, tid, name, 0)


def name_chunk(kernel, offset, total, text):
    return struct.pack("Q2I1024s", kernel, offset, total, text)


def name_chunks(kernel, name):
    return [name_chunk(kernel, at, len(name), name[at:at + 1023])
            for at in range(0, len(name), 1023)]


def mark(name):
    return struct.pack("Q256s", now(), name)


@contextlib.contextmanager
def provider_device():
    fd = os.open(PROVIDE_DEVICE, os.O_RDWR)
    try:
        yield fd
    finally:
        os.close(fd)


def counter_decl(number, name, gauge=False, block=0, exponent=0, unit=b"", devices=0):
    return struct.pack("I2BbB8H64s16sQ", number, gauge, block, exponent, 0, *[0] * 8, name, unit,
                       devices)


def declare(fd, name, counters, devices=1, slots=b"", timeout_ms=60000, terms=(), flags=0):
    names = ctypes.create_string_buffer(b"".join(
        struct.pack("32s", b"dev%d" % i) for i in range(devices)))
    table = ctypes.create_string_buffer(b"".join(counters))
    return ioctl(fd, DECLARE, struct.pack(
        "32s16s6I2Q144s32s", name, b"devices", flags, timeout_ms, devices, len(counters),
        len(terms), 0, ctypes.addressof(names), ctypes.addressof(table),
        b"".join(struct.pack("16s2B", *term) for term in terms), slots))


def wanted(fd):
    answer = bytearray(8 + 24 * 256)
    fcntl.ioctl(fd, WANTED - (1 << 32), answer)
    count, = struct.unpack_from("I", answer)
    return [struct.unpack_from("I4x2Q", answer, 8 + 24 * i) for i in range(count)]


def push(fd, number, value, at, device=0, flags=0):
    data = ctypes.create_string_buffer(struct.pack("3QI2H", at, value, 0, number, device, flags))
    return ioctl(fd, PUSH, struct.pack("IIQ", 1, 0, ctypes.addressof(data)))


class PerfEvent:
    """One event, from a bare perf_event_open. Raises OSError."""

    def __init__(self, pmu, config, config1=0, config2=0, pid=-1, cpu=0, flags=0, period=0):
        with open(f"/sys/bus/event_source/devices/{pmu}/type") as file:
            pmu_type = int(file.read())
        times = 3
        attr = struct.pack("2I5Q2I2Q", pmu_type, 72, config, period, 0, times, flags, 0, 0,
                           config1, config2)
        self.fd = libc.syscall(PERF_EVENT_OPEN, attr, pid, cpu, -1, 8)
        if self.fd < 0:
            raise OSError(ctypes.get_errno(), "perf_event_open")

    def read(self):
        """The count, the time enabled and the time running."""
        return struct.unpack("3Q", os.read(self.fd, 24))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.fd)
