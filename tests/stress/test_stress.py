"""The module under abuse. tests/vm/run fails if the kernel logs anything about it."""
import contextlib
import errno
import itertools
import os
import random
import signal
import time
from pathlib import Path

import abi
import pytest
from harness import PROGRAMS, record, recording, run, weave_json
from simulator import GRBM, rate, serving

ONE = [abi.counter_decl(0, b"count"), abi.counter_decl(1, b"level", gauge=True)]


@contextlib.contextmanager
def repeating(count, step):
    """Forks processes that call step(random) until they are killed."""
    pids = []
    for _ in range(count):
        pids.append(os.fork())
        if pids[-1] == 0:
            own = random.Random(len(pids))
            try:
                while True:
                    step(own)
            finally:
                os._exit(1)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
        assert [os.waitpid(pid, 0)[1] for pid in pids] == [signal.SIGKILL] * count


def open_and_close(own):
    try:
        with abi.PerfEvent("amdgpu_pmu", own.choice([0x23, 0x24, 0x08]), cpu=own.randrange(2),
                           config2=own.randrange(4), period=own.choice([0, 0, 1, 100000])) as event:
            time.sleep(own.random() / 50)
            event.read()
    except OSError as error:
        assert error.errno == errno.ENODEV


def check_still_counts():
    with abi.PerfEvent("amdgpu_pmu", 0x23, config2=1) as event:
        time.sleep(1)
        before = event.read()
        time.sleep(3)
        after = event.read()
    assert after[0] - before[0] == pytest.approx(rate(0) * (after[1] - before[1]), 0.15)


def test_200_loads_and_unloads():
    for cycle in range(200):
        with abi.provider_device() as fd, open(abi.EMIT_DEVICE, "rb", 0) as device:
            assert abi.declare(fd, b"weave_cycle", ONE) == 0
            with abi.PerfEvent("weave_cycle", 0) as event:
                assert abi.push(fd, 0, 5, abi.now()) == abi.push(fd, 0, 5 + cycle, abi.now()) == 0
                assert event.read()[0] == cycle
            Path("/sys/kernel/tracing/events/weave/user_mark/enable").write_text("1")
            assert abi.batch(device.fileno(), abi.EMIT, abi.MARK, [abi.mark(b"x")]) == 0
        run("rmmod", "weave_pmu")
        run("insmod", os.environ["WEAVE_MODULE"])


def test_events_come_and_go_while_the_provider_is_killed_and_stopped():
    with serving():
        pass
    with repeating(6, open_and_close):
        for turn in range(8):
            with serving() as provider:
                time.sleep(0.5)
                provider.send_signal(signal.SIGSTOP)
                time.sleep(2.5 if turn % 4 == 0 else 0.1)
                if turn % 2 == 0:
                    provider.send_signal(signal.SIGCONT)
                    time.sleep(0.3)
    with serving():
        check_still_counts()


def test_cpus_come_and_go_while_sampling():
    online = Path("/sys/devices/system/cpu/cpu1/online")
    with serving():
        with recording("-a", "-e", GRBM, "-e", "amdgpu_pmu:*", "-c", 10000000), repeating(
                2, open_and_close):
            for state in "01" * 15:
                online.write_text(state)
                time.sleep(0.1)
        check_still_counts()
    assert weave_json("info")["events"][0]["samples"] > 100


def test_emitters_are_killed_mid_batch():
    records = [abi.api(b"call", 1, 2, 3)] * 4096
    with open(abi.EMIT_DEVICE, "rb", 0) as device, recording("-a", "-e", "amdgpu_pmu:hip_api", "-m",
                                                             "8M"):
        for turn in range(30):
            with repeating(3, lambda _: abi.batch(device.fileno(), abi.EMIT, abi.HIP, records)):
                time.sleep(0.05 + turn / 300)
    info = weave_json("info")
    assert info["samples"] > 0 and (info["samples"] + info["lost"]) % 4096 != 0


def test_a_million_malformed_ioctls():
    def open_noise(own):
        with contextlib.suppress(OSError), abi.PerfEvent("weave_noise", own.randrange(2),
                                                         cpu=own.randrange(2),
                                                         period=own.randrange(2) << 40):
            time.sleep(0.2)
        time.sleep(0.02)

    run("sh", "-c", "cd /sys/kernel/tracing/events; echo 1 | tee weave/enable amdgpu_pmu/enable")
    with repeating(2, open_noise):
        done = run(PROGRAMS / "bad-ioctls", 1000000, 1, timeout=3000)
    answers = {name: int(count) for name, count in map(str.split, done.stdout.splitlines())}
    print(answers)
    assert sum(answers.values()) == 1000000
    assert {"OK", "EINVAL", "EFAULT", "ENOTTY", "ENXIO", "EBUSY"} <= set(answers) <= {
        "OK", "EINVAL", "EFAULT", "ENOTTY", "ENXIO", "EBUSY", "EEXIST", "ENOSPC"}


def test_a_provider_sends_nonsense():
    values = [0, 1, 1 << 32, (1 << 63) - 1, 1 << 63, (1 << 64) - 1]
    with abi.provider_device() as fd:
        for name in (b"cpu", b"software", b"tracepoint", b"../weave_x", b""):
            assert abi.declare(fd, name, ONE) == errno.EINVAL
        assert abi.declare(fd, b"weave_mad", ONE) == 0
        with abi.PerfEvent("weave_mad", 0) as counted, recording(
                "-C", 0, "-e", "weave_mad/count,period=1/,weave_mad/level/", "-e", "weave:*"):
            assert [abi.push(fd, 0, value, abi.now()) for value in (100, 110, 7, 9)] == [0] * 4
            assert counted.read()[0] == 12
            for number, value, at in itertools.product((0, 1), values, values):
                assert abi.push(fd, number, value, at) == 0
                time.sleep(0.01)
    assert weave_json("report")["counters"]


def test_each_limit_is_refused_just_past_it():
    def many(count, first=0):
        return [abi.counter_decl(i, b"c%d" % i) for i in range(first, first + count)]

    with abi.provider_device() as fd:
        assert abi.declare(fd, b"weave_big", many(4097)) == abi.declare(
            fd, b"weave_big", ONE, devices=65) == errno.EINVAL
        assert abi.declare(fd, b"weave_big", many(4096), devices=64) == 0
        with contextlib.ExitStack() as events:
            for number in range(256):
                events.enter_context(abi.PerfEvent("weave_big", number))
            with pytest.raises(OSError) as refusal:
                abi.PerfEvent("weave_big", 256)
            assert refusal.value.errno == errno.ENOSPC
    answers = []
    for name in [b"weave_big"] + [b"weave_%d" % i for i in range(16)]:
        with abi.provider_device() as fd:
            answers.append(abi.declare(fd, name, many(1, 5000)))
    assert answers == [errno.ENOSPC] + [0] * 15 + [errno.ENOSPC]
    with open(abi.EMIT_DEVICE, "rb", 0) as device:
        for count, total, error in ((4096, 65536, 0), (4097, 1, errno.EINVAL), (1, 65537,
                                                                                errno.EINVAL)):
            assert abi.batch(device.fileno(), abi.EMIT, abi.NAME,
                             [abi.name_chunk(1, 0, total, b"x")] * count) == error


@pytest.mark.parametrize("flags", [["-c", 1], ["-F", "max"]])
def test_the_smallest_period_and_the_highest_frequency(flags):
    with serving("--gpus", 8, "--interval", 1):
        record("-a", "-e", f"{GRBM},amdgpu_pmu/sq_waves/", *flags, "sleep", 5)
    assert weave_json("info")["samples"] > 0
    with serving():
        check_still_counts()
