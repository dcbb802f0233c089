"""Records on arm64. The programs sign their return addresses, as those of Ubuntu and RHEL do."""
import platform
import shutil
from pathlib import Path

import pytest
from fakes import needs_cuda, on_fake
from harness import PROGRAMS, run, weave_record
from pythons import marked_lines
from tables import values

pytestmark = [needs_cuda, pytest.mark.skipif(platform.machine() != "aarch64",
                                             reason="this runs in the arm64 guest")]
JOB = Path(__file__).with_name("python_job.py")


def stacks_of(rows):
    """The functions of each stack that the SQL `rows` selects, outermost first."""
    frames = {row[0]: row[1:] for row in values("SELECT stack_id, caller_id, function FROM stacks",
                                                "perf.data")}

    def functions(stack):
        return [*functions(frames[stack][0]), frames[stack][1]] if stack in frames else []

    return [functions(stack) for (stack,) in values(f"SELECT stack_id FROM {rows}", "perf.data")]


@pytest.mark.parametrize("flags", [[], ["--call-graph", "dwarf"]], ids=["own stacks", "dwarf"])
def test_a_launch_has_its_whole_stack(flags):
    weave_record("--no-gpu", *flags, PROGRAMS / "cuda-shaped", 5, env=on_fake("cuda"))
    stacks = stacks_of("kernels")
    assert len(stacks) == 2 * 5 * 4
    assert all(any("fake::launch" in name for name in stack) for stack in stacks)
    assert sum(stack[0] == "_start" and "main" in stack for stack in stacks) == 5 * 4


@pytest.mark.parametrize("user", ["root", "nobody"])
def test_a_python_job_gets_its_lines_and_no_false_stack(user, as_nobody):
    shutil.copytree(PROGRAMS / "fakes" / "cuda", "cuda", symlinks=True,
                    ignore=shutil.ignore_patterns("CMakeFiles", "built-for-*", "source-*"))
    shutil.copy(JOB, ".")
    run(*(as_nobody if user == "nobody" else []), "env", f"LD_LIBRARY_PATH={Path.cwd()}/cuda",
        "perf-weave", "record", "--no-gpu", "/usr/bin/python3", JOB.name)
    lines = marked_lines(JOB)
    assert values("SELECT function, line, count(*) FROM kernels GROUP BY 1, 2", "perf.data") == [
        ("launch", lines["launch"], 10)]
    longest = values("SELECT cause, function, line FROM gaps WHERE part = 'between' "
                     "GROUP BY 1, 2, 3 ORDER BY sum(duration_ns) DESC LIMIT 3", "perf.data")
    assert set(longest) == {(cause, name, lines[name]) for cause, name in [
        ("sleep", "nap"), ("sleep", "nap_in_leaf"), ("host_compute", "spin")]}

    def outermost(function):
        rows = f"gaps WHERE cause = 'sleep' AND function = '{function}'"
        return {stack[0] for stack in stacks_of(rows)}

    assert outermost("nap") <= {"_start", "[truncated]"}
    # Without root, a wait's registers come from /proc, which has only two of them.
    assert outermost("nap_in_leaf") == {"_start" if user == "root" else "[truncated]"}
