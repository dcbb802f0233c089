"""user_events, which only the debug kernel has."""
import ctypes
import os
import struct

import abi
import pytest
from harness import by_name, recording, report
from transports import check_transport

DATA = "/sys/kernel/tracing/user_events_data"
pytestmark = pytest.mark.skipif(not os.path.exists(DATA), reason="this kernel has no user_events")


@pytest.mark.parametrize("before", [[], ["unshare", "--pid", "--fork"]])
def test_an_unprivileged_grandchild_is_recorded_whole(before):
    check_transport("user_events", before=before)


def test_the_events_of_amds_emitter_are_read():
    enabled = ctypes.c_uint32()
    with open(DATA, "r+b", buffering=0) as data:
        def register(bit, definition):
            text = ctypes.create_string_buffer(definition.encode())
            request = ctypes.create_string_buffer(struct.pack(
                "=I2BH2QI", 28, bit, 4, 0, ctypes.addressof(enabled), ctypes.addressof(text), 0))
            assert abi.ioctl(data.fileno(), 0xc0082a00, request) == 0
            return request.raw[24:28]

        dispatch = register(0, "rocprof_kernel_dispatch u64 dispatch_id; u64 correlation_id; "
                            "u64 kernel_id; u64 start_ts; u64 end_ts; u32 agent_id; u32 queue_id")
        call = register(1, "rocprof_hip_api u32 kind; u32 operation; u64 correlation; "
                        "u64 start_ts; u64 end_ts; u32 thread_id")
        with recording("-a", "-e", "user_events:rocprof_*"):
            data.write(dispatch + struct.pack("=5Q2I", 1, 9, 3, 500, 800, 4, 0))
            data.write(call + struct.pack("=2I3QI", 5, 17, 9, 100, 200, 1))
        for bit in (0, 1):
            request = struct.pack("=IB3xQ", 16, bit, ctypes.addressof(enabled))
            assert abi.ioctl(data.fileno(), 0x40082a02, request) == 0
    result = report()
    kernel = by_name(result["kernels"])["kernel 3"]
    assert (kernel["total_ns"], kernel["launch_latency"]["max_ns"]) == (300, 400)
    assert by_name(result["apis"])["HIP operation 17"]["total_ns"] == 100
