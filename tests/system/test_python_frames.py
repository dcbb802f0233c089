"""The reader of Python's frames, against the programs' source and against py-spy."""
import ast
import collections
import re
from pathlib import Path

import conda
import pytest
from harness import TOP, needs_perf, report, run, script_lines, weave_record
from pythons import DEBIAN, IS_FULL, VERSIONS, python

pytestmark = needs_perf
PROGRAMS = TOP / "tests" / "programs"
CHURN = PROGRAMS / "python_churn.py"
NAMED, FRAME_ID = 1 << 62, (1 << 32) - 1
Frame = collections.namedtuple("Frame", "function line file")


def recorded_stacks():
    """The Python frames of each stack, outermost first, as stock perf decodes the records."""
    frames, chunks = {}, collections.defaultdict(dict)
    for line in script_lines("-G", "-F", "trace:pid,time,event,trace", "-F", "sw:event"):
        pid = line.split()[0]
        if found := re.search(r"frame=(\d+) kind=0 function=(\S+) line=(\d+) file=(.*)", line):
            frames[pid, int(found[1])] = Frame(found[2], int(found[3]), found[4])
        elif found := re.search(r"call_stack: stack=(\d+) offset=(\d+) .*frames=(.*)", line):
            chunks[pid, found[1]][int(found[2])] = [int(word, 16) for word in found[3].split()]
    return {tuple(frames[pid, word & FRAME_ID] for _, chunk in sorted(parts.items(), reverse=True)
                  for word in reversed(chunk)
                  if word >> 62 == NAMED >> 62 and (pid, word & FRAME_ID) in frames)
            for (pid, _), parts in chunks.items()}


def lines_of_functions(source):
    tree = ast.parse(source)
    lines = {node.name: range(node.lineno, node.end_lineno + 1) for node in ast.walk(tree)
             if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef))}
    return {**lines, "<module>": range(source.count("\n") + 1), "<listcomp>": lines["one_round"]}


def test_a_job_of_ever_changing_frames_survives_and_none_is_invented():
    pythons = [python(version) for version in VERSIONS]
    expected = run(pythons[0], CHURN, 0).stdout
    jobs = "".join(f"{one} {CHURN} {60 if IS_FULL else 20} & " for one in pythons)
    assert weave_record("sh", "-c", jobs + "wait").stdout == expected * len(pythons)

    source = CHURN.read_text()
    functions, text = lines_of_functions(source), ["", *source.splitlines()]
    seen = set()
    for stack in recorded_stacks():
        for caller, frame in zip((None, *stack), stack):
            assert frame.file.startswith(("/", "<")), stack
            if frame.file.startswith("<made ") and frame.function != "<module>":
                number = int(frame.file[len("<made "):-1])
                assert (frame.function, frame.line) == (f"made_{number}", number % 300 + 1)
                assert caller is None or caller.function == "compile_and_call"
                seen.add("made")
            if frame.file != str(CHURN):
                continue
            seen.add(frame.function)
            assert frame.line in functions[frame.function], stack
            if caller and caller.file == str(CHURN) and frame.function != "<listcomp>":
                assert frame.function in text[caller.line], (caller, frame)
    assert seen >= set(functions) - {"Größe", "<listcomp>"} | {"made"}
    assert not [loss for loss in report()["losses"] if "frames" in loss["stream"]]


def check_shares_against_py_spy(version, program, seconds):
    py_spy = conda.environment("py-spy", "--no-deps") / "bin" / "py-spy"
    # Both watch the same run. py-spy may fail as it reaps the program, after writing its file.
    weave_record(py_spy, "record", "--rate", 200, "--format", "raw", "--output", "spy", "--",
                 python(version), program, seconds, status=None)
    theirs = collections.Counter()
    for line in Path("spy").read_text().splitlines():
        if found := re.search(rf"(\S+) \(\S*{program.name}:(\d+)\) (\d+)$", line.split(";")[-1]):
            theirs[found[1], int(found[2])] += int(found[3])
    ours = {(line["function"], line["line"]): line["ns"] for line in report()["python_lines"]
            if line["file"] == str(program)}

    def shares(counts):
        return {key: 100 * counts.get(key, 0) / sum(counts.values()) for key in {*ours, *theirs}}

    assert sum(theirs.values()) > 1000
    assert shares(ours) == pytest.approx(shares(theirs), abs=5)


@pytest.mark.parametrize("version", VERSIONS if IS_FULL else [DEBIAN])
def test_the_share_of_each_line_agrees_with_py_spy(version):
    check_shares_against_py_spy(version, PROGRAMS / "python_lines.py", 40)


@pytest.mark.skipif(not IS_FULL, reason="it takes 40 s, so only `make test-full` runs it")
def test_a_very_quick_constructor_gets_its_share():
    check_shares_against_py_spy(DEBIAN, PROGRAMS / "python_constructor.py", 40)


def test_python_and_native_frames_are_interleaved():
    Path("job.py").write_text(
        "import ctypes, runpy, time\n"
        f"steps = runpy.run_path('{PROGRAMS / 'opencl_steps.py'}')\n"
        "def compare(a, b):\n"
        "    time.sleep(0.1)\n"
        "    steps['launch']()\n"
        "    return 0\n"
        "callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)\n"
        "ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)\n")
    weave_record(python(DEBIAN), "job.py")
    for kind, ending in (("idle.folded", r"4\);.*nanosleep.*\[sleep\]"),
                         ("folded", r"5\);launch \(opencl_steps.py:\d+\);.*clEnqueueTask;nothing")):
        run("perf-weave", "export", "-o", f"out.{kind}")
        assert re.search(rf"<module> \(job.py:8\);.*qsort.*;compare \(job.py:{ending}",
                         Path(f"out.{kind}").read_text())
