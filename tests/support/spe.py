"""Writes a perf.data file as `perf record` does on a CPU with Arm's SPE.

No such CPU is at hand, so the tests have stock perf decode these files too.
"""
import struct
from dataclasses import dataclass

SPE_TYPE, SPE_ID, DUMMY_ID = 9, 101, 102
TS_ENABLE, PA_ENABLE = 1, 2
# IP, TID, TIME, ADDR, CPU, WEIGHT, DATA_SRC, IDENTIFIER and PHYS_ADDR.
SAMPLE_TYPE = 0x1 | 0x2 | 0x4 | 0x8 | 0x80 | 0x4000 | 0x8000 | 0x10000 | 0x80000
SAMPLE_ID_ALL, CONTEXT_SWITCH = 1 << 18, 1 << 26
# A tick of the counter takes 1.5 ns, and tick 0 was at 5 s.
TIME_SHIFT, TIME_MULT, TIME_ZERO = 1, 3, 5_000_000_000
LOAD, STORE, BRANCH = b"\x49\x00", b"\x49\x01", b"\x4a\x00"


@dataclass
class Operation:
    kind: bytes
    ticks: int
    address: int = 0
    latency: int = 0
    ip: int = 0x400100
    tid: int = 0  # If this is not 0, the hardware gives it in a context packet.

    def packets(self, config):
        non_secure = 1 << 63
        data = b"\xb0" + struct.pack("<Q", self.ip | non_secure)
        if self.tid:
            data += b"\x65" + struct.pack("<I", self.tid)
        data += self.kind + b"\x52\x16\x00"  # The events: retired, and L1 and TLB accessed.
        data += b"\x99\x07\x00" + b"\x98" + struct.pack("<H", self.latency)  # Issue, and total.
        if self.kind != BRANCH:
            data += b"\xb2" + struct.pack("<Q", 0xffff12345678) + b"\x9a\x01\x00"
        if self.address and config & PA_ENABLE:
            data += b"\xb3" + struct.pack("<Q", self.address | non_secure)
        data += b"\x43\x00\x00\x00"  # The data's source, and padding.
        return data + (b"\x71" + struct.pack("<Q", self.ticks) if config & TS_ENABLE else b"\x01")


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def padded(data, size=8):
    return data + bytes(-len(data) % size)


def counted_text(text):
    return struct.pack("<I", 64) + padded(text.encode(), 64)


class Recording:
    def __init__(self, config=TS_ENABLE | PA_ENABLE, min_latency=0):
        self.config = config
        self.events = [
            ("spe", SPE_ID, self._attr(SPE_TYPE, config, 0, min_latency)),
            ("dummy:u", DUMMY_ID, self._attr(1, 9, CONTEXT_SWITCH, 0))]
        self.data = record(79, struct.pack("<5QBB6x", TIME_SHIFT, TIME_MULT, TIME_ZERO, 0,
                                           (1 << 56) - 1, 1, 1))
        self.data += record(70, struct.pack("<IIQQ", 4, 0, SPE_TYPE, 1))

    @staticmethod
    def _attr(pmu, config, flags, config2):
        return padded(struct.pack("<IIQQQQQIIQQ", pmu, 128, config, 1024, SAMPLE_TYPE, 4,
                                  SAMPLE_ID_ALL | flags, 0, 0, 0, config2), 128)

    def _add(self, kind, body, pid, tid, ticks, cpu, misc=0):
        time = TIME_ZERO + (ticks * TIME_MULT >> TIME_SHIFT)
        self.data += record(kind, body + struct.pack("<IIQIIQ", pid, tid, time, cpu, 0, DUMMY_ID),
                            misc)

    def name_thread(self, pid, tid, name):
        self._add(3, struct.pack("<II", pid, tid) + padded(name.encode() + b"\0"), pid, tid, 2, 0)

    def map_code(self, pid, start, path):
        body = struct.pack("<IIQQQ", pid, pid, start, 0x1000, 0) + padded(path.encode() + b"\0")
        self._add(1, body, pid, pid, 4, 0, misc=2)

    def switch(self, cpu, ticks, old, new):
        """`old` and `new` are each a pid and a tid."""
        self._add(15, struct.pack("<II", *new), *old, ticks, cpu, misc=1 << 13)
        self._add(15, struct.pack("<II", *old), *new, ticks, cpu)

    def add_trace(self, cpu, operations, flags=0, junk=b""):
        trace = junk + b"".join(operation.packets(self.config) for operation in operations)
        self._add(11, struct.pack("<QQQ", 0, len(trace), flags), 0, 0, 6, cpu)
        trace = padded(trace)
        self.data += record(71, struct.pack("<QQQIiII", len(trace), 0, 0, cpu, -1, cpu, 0)) + trace

    def _features(self):
        descriptions = struct.pack("<II", len(self.events), 128) + b"".join(
            attr + struct.pack("<I", 1) + counted_text(name) + struct.pack("<Q", event_id)
            for name, event_id, attr in self.events)
        return {6: counted_text("aarch64"), 7: struct.pack("<II", 2, 2),
                9: counted_text("0x00000000410fd4f0"), 12: descriptions}

    def as_pipe(self):
        attrs = [record(64, attr + struct.pack("<Q", event_id))
                 for _, event_id, attr in self.events]
        features = [record(80, struct.pack("<Q", number) + padded(data))
                    for number, data in self._features().items()]
        return b"PERFILE2" + struct.pack("<Q", 16) + b"".join(attrs + features) + self.data

    def as_file(self):
        header_size = 104
        ids = b"".join(struct.pack("<Q", event_id) for _, event_id, _ in self.events)
        attrs = b"".join(attr + struct.pack("<QQ", header_size + 8 * index, 8)
                         for index, (_, _, attr) in enumerate(self.events))
        data_start = header_size + len(ids) + len(attrs)
        features = self._features()
        position = data_start + len(self.data) + 16 * len(features)
        table = b""
        for data in features.values():
            table += struct.pack("<QQ", position, len(data))
            position += len(data)
        header = b"PERFILE2" + struct.pack(
            "<6Q16xQ24x", header_size, 128 + 16, header_size + len(ids), len(attrs), data_start,
            len(self.data), sum(1 << number for number in features))
        return header + ids + attrs + self.data + table + b"".join(features.values())
