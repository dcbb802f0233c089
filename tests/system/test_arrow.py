"""recording.table() as pyarrow reads it. tests/slow/test_dataframes.py has the other libraries."""
import json
import sqlite3
from pathlib import Path

import conda
import kineto
import perf_weave
import pytest
from harness import TOP, needs_perf, run
from tables import PYARROW, write_rank


def with_pyarrow(script, *arguments):
    """Returns what the script prints as JSON. perf_weave comes first, as it may for a user."""
    return json.loads(run(conda.environment(PYARROW) / "bin" / "python", "-c",
                          "import perf_weave, gc, json, sys, pyarrow\n" + script, *arguments,
                          env={"PYTHONPATH": str(TOP / "build" / "python")}).stdout)


def check_all_tables(*names):
    paths = [Path(name).absolute() for name in names]  # Two of the tables show them.
    tables = with_pyarrow("""
recording, tables = perf_weave.open(sys.argv[1:]), {}
for name in recording.table_names:
    table = pyarrow.table(recording.table(name))
    table.validate(full=True)
    assert table.schema == pyarrow.schema(recording.table(name))
    tables[name] = [[[field.name, str(field.type)] for field in table.schema],
                    [list(row.values()) for row in table.to_pylist()]]
print(json.dumps(tables))""", *paths)
    run("perf-weave", "export", "-o", "run.sqlite", "-i", *paths)
    database = sqlite3.connect("run.sqlite")
    types = {"INTEGER": "int64", "REAL": "double", "TEXT": "string"}
    assert tables["kernels"][1] and tables == {
        name: [[[row[1], types[row[2]]] for row in database.execute(f"PRAGMA table_info({name})")],
               [list(row) for row in database.execute(f"SELECT * FROM {name}")]]
        for name, in database.execute("SELECT name FROM sqlite_master").fetchall()}


@needs_perf
def test_a_recordings_tables_are_those_of_the_export(planted):
    check_all_tables(planted[0])


def test_the_tables_of_several_ranks_are_those_of_the_export():
    check_all_tables(write_rank(0), write_rank(1, late=100, host="other"))


def test_batches_outlive_their_recording_and_streams_are_independent():
    count = 70_000
    kineto.write("long.json", [
        kineto.span("kernel", f"é{i % 3}", 2 * i + 2, 1, 0, 7, device=0, stream=7)
        for i in range(count)])
    sizes, starts, names = with_pyarrow("""
table = perf_weave.open("long.json").table("kernels")
table.__arrow_c_stream__()  # This one is never read.
first, second = (pyarrow.RecordBatchReader.from_stream(table) for _ in range(2))
del table
starts = [batch["start_ns"] for batch in first]
names = second.read_all()["name"]
del first, second
gc.collect()
print(json.dumps([[len(part) for part in starts], pyarrow.chunked_array(starts).to_pylist(),
                  names.to_pylist()]))""")
    assert len(sizes) == 2 and starts == [2000 * i + 2000 for i in range(count)]
    assert names == [f"é{i % 3}" for i in range(count)]


def test_a_folder_is_read_as_its_ranks(monkeypatch):
    Path("job").mkdir()
    monkeypatch.chdir("job")
    for rank in range(3):
        write_rank(rank)
    assert with_pyarrow("""
print(pyarrow.table(perf_weave.open(".").table("inputs"))["rank"].to_pylist())""") == [0, 1, 2]


def test_mistakes_are_named():
    recording = perf_weave.open([write_rank(0), Path(write_rank(1))])
    assert recording.table("gaps").column_names[:3] == ["device", "start_ns", "end_ns"]
    with pytest.raises(perf_weave.Error, match="no table named kernel. The tables are kernels, "):
        recording.table("kernel")
    with pytest.raises(perf_weave.Error, match="single recording"):
        recording.samples()
    with pytest.raises(perf_weave.Error, match="empty"):
        perf_weave.open([])
    with pytest.raises(TypeError):
        perf_weave.open(7)
