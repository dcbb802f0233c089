"""The tables in conda-forge's pandas, Polars and DuckDB, and weave-slow-ranks on its Dask."""
import json
from pathlib import Path

import conda
import pytest
from harness import PROGRAMS, SHARED, TOP, needs_perf, needs_shared, run, weave_json, weave_record
from tables import ALL_REDUCE, DATAFRAMES, write_rank


def python(*arguments, **options):
    return run(conda.environment(DATAFRAMES) / "bin" / "python", *arguments,
               env={"PYTHONPATH": str(TOP / "build" / "python")}, **options)


@pytest.mark.parametrize("totals", [
    "pandas.DataFrame.from_arrow(kernels).groupby('name').duration_ns.sum().items()",
    "polars.DataFrame(kernels).group_by('name').agg(polars.sum('duration_ns')).rows()",
    "duckdb.sql('SELECT k.name, sum(k.duration_ns) FROM kernels k JOIN calls USING (call_id) "
    "GROUP BY 1').fetchall()"], ids=lambda totals: totals.split(".")[0])
def test_a_library_takes_the_tables_directly(totals):
    done = python("-c", f"""
import perf_weave, json, sys, {totals.split(".")[0]}
recording = perf_weave.open(sys.argv[1:])
kernels, calls = recording.table("kernels"), recording.table("calls")
print(json.dumps({{name: int(ns) for name, ns in {totals}}}))""", write_rank(0), write_rank(1))
    assert json.loads(done.stdout) == {
        ALL_REDUCE: 1_600_000, "gemm": 362_000, "update": 200_000, "relu": 40_000}


def slow_ranks(*words, output="reduced", status=0):
    return python(TOP / "perf-scripts" / "slow_ranks.py", "--workers", 2, "-o", output, *words,
                  status=status)


def from_parquet(sql):
    script = "import duckdb, json, sys; print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()))"
    return json.loads(python("-c", script, sql).stdout)


def check_against_the_report(files):
    found = json.loads(slow_ranks("--json", *files).stdout)
    keys = ("rank", "collective_ns", "host_wait_ns", "waited_for")
    assert [[rank[key] or 0 for key in keys] for rank in found["ranks"]] == [
        [rank[key] for key in keys] for rank in weave_json("report", *files)["ranks"]]
    workers = {rank["worker"] for rank in found["ranks"]}
    assert len(workers) == 2 and all("//127.0.0.1:" in worker for worker in workers)
    return [rank["rank"] for rank in found["ranks"] if rank["slow"]], found["slow_hosts"]


@pytest.mark.parametrize("late, hosts", [
    ([], []), ([5], [{"host": "node1", "slow_ranks": 1, "ranks": 4}]),
    ([8, 9, 10, 11], [{"host": "node2", "slow_ranks": 4, "ranks": 4}])])
def test_dask_names_the_ranks_and_hosts_that_were_made_slow(late, hosts):
    files = [write_rank(rank, 300 if rank in late else rank, f"node{rank // 4}")
             for rank in reversed(range(16))]
    assert check_against_the_report(files) == (late, hosts)
    waits = [[rank, 2000 * (100 if rank in late else 400 - rank)] for rank in range(16)]
    assert from_parquet("SELECT rank, collective_ns FROM 'reduced/ranks/*.parquet' "
                        "ORDER BY 1") == waits
    assert from_parquet("SELECT rank, sum(end_ns - start_ns) FROM 'reduced/collectives/*.parquet' "
                        "GROUP BY 1 ORDER BY 1") == waits
    assert from_parquet("SELECT sum(count), sum(total_ns) FROM 'reduced/kernels/*.parquet' "
                        "WHERE name = 'gemm'") == [[16 * 2, 16 * 181_000]]


@needs_shared
def test_dask_agrees_with_the_report_on_a_real_job():
    slow, _ = check_against_the_report(sorted((SHARED / "gpu-traces" / "dlrm-8-ranks").iterdir()))
    assert 7 in slow  # It is the last to arrive at five of the eight collectives.


@needs_perf
def test_dask_agrees_with_the_report_on_recordings_that_wait_on_the_host():
    for name in ("0.data", "1.data"):
        weave_record("-o", name, PROGRAMS / "stalls", "all", TOP / "build" / "direct.tmp")
    check_against_the_report(["0.data", "1.data"])
    assert from_parquet("SELECT min(host_wait_ns) > 1e8 FROM 'reduced/ranks/*.parquet'") == [[True]]


def test_a_file_that_cannot_be_read_costs_only_its_rank():
    Path("bad.json").write_text("not a trace at all")
    files = [write_rank(0), write_rank(1, 300, "esc\033[2J"), write_rank(2), "bad.json"]
    done = slow_ranks(*files, status=1)
    assert "bad.json" in done.stderr and "3 ranks" in done.stdout
    assert r"rank 1 on esc\x1b[2J, which waited 0.200 ms" in done.stdout
    assert "File exists" in slow_ranks(*files, status=2).stderr
    assert "rank 0 is in 2 files" in slow_ranks(files[0], files[0], output="more", status=1).stderr
