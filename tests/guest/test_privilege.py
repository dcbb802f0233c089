"""What an unprivileged user cannot do, even with access to both devices."""
import errno
import os

import abi
import pytest
from harness import recording, run


def as_nobody(action):
    """Runs the action in an unprivileged child. Returns its errno or result, and that pid."""
    pid = os.fork()
    if pid == 0:
        os.setgid(65534)
        os.setuid(65534)
        try:
            os._exit(action() or 0)
        except OSError as error:
            os._exit(error.errno)
        finally:
            os._exit(255)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), pid


@pytest.mark.kernel_dependent
def test_a_user_cannot_provide_counters():
    os.chmod(abi.PROVIDE_DEVICE, 0o666)
    try:
        assert as_nobody(lambda: os.open(abi.PROVIDE_DEVICE, os.O_RDWR))[0] == errno.EPERM
    finally:
        os.chmod(abi.PROVIDE_DEVICE, 0o600)


@pytest.mark.kernel_dependent
def test_a_user_cannot_pose_as_another_process(device):
    with recording("-a", "-e", "amdgpu_pmu:hip_api"):
        status, pid = as_nobody(
            lambda: abi.batch(device, abi.EMIT, abi.HIP, [abi.api(b"call", 1, 2, 3, tid=1)]))
    emitters = set(run("perf", "script", "-F", "trace:pid,tid").stdout.split())
    assert (status, emitters) == (0, {f"{pid}/{pid}"})


@pytest.mark.parametrize("pid", [-1, 1])
@pytest.mark.kernel_dependent
def test_a_user_cannot_read_what_others_emit(provider, device, pid):
    with open("/sys/kernel/tracing/events/weave/api_call/id") as file:
        api_call = int(file.read())
    for pmu, config in (("tracepoint", api_call), ("amdgpu_pmu", 0x23)):
        assert as_nobody(lambda: abi.PerfEvent(pmu, config, pid=pid).fd)[0] in (errno.EACCES,
                                                                                errno.EPERM)
    assert as_nobody(lambda: len(os.read(device, 1)))[0] == errno.EINVAL
