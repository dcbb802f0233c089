#!/usr/bin/env python3
"""Names the slow ranks and hosts of a job that is too large for one machine to read.

Dask's workers reduce each rank's file to Parquet. A rank that is slow arrives last at each
collective, so it is the one that waits least for the others.
"""
import argparse
import json
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

import perf_weave
import pyarrow
import pyarrow.parquet
from distributed import Client, LocalCluster, get_worker

Row = dict[str, Any]
RANK_COLUMNS = pyarrow.schema([
    ("rank", "int64"), ("host", "string"), ("file", "string"), ("worker", "string"),
    ("run_ns", "int64"), ("collective_ns", "int64"), ("host_wait_ns", "int64")])


def sum_kernels(kernels: perf_weave.Table) -> Any:
    """Takes a batch at a time, so that a rank of any size fits in a worker's memory."""
    totals = pyarrow.schema(
        [("name", "string"), ("count", "int64"), ("total_ns", "int64")]).empty_table()
    for batch in pyarrow.RecordBatchReader.from_stream(kernels):
        each = pyarrow.table([batch["name"], pyarrow.repeat(1, len(batch)), batch["duration_ns"]],
                             schema=totals.schema)
        sums = pyarrow.concat_tables([totals, each]).group_by("name").aggregate(
            [("count", "sum"), ("total_ns", "sum")])
        totals = sums.select(["name", "count_sum", "total_ns_sum"]).rename_columns(
            totals.column_names)
    return totals


def reduce_rank(position: int, path: Path, output: Path) -> list[str]:
    """Runs on a worker, and writes one file into each folder of `output`. Returns warnings."""
    recording = perf_weave.open(path)
    inputs = pyarrow.table(recording.table("inputs")).to_pylist()
    if len(inputs) != 1:
        raise perf_weave.Error(f"{path} holds {len(inputs)} ranks. Name each one's file.")
    (about,) = inputs
    rank = about["rank"] if about["rank"] is not None else position
    collectives = pyarrow.table(recording.table("collectives")).select(
        ["name", "device", "sequence", "start_ns", "end_ns", "bytes"])
    tables = {name: table.add_column(0, "rank", pyarrow.repeat(rank, len(table))) for name, table in
              [("collectives", collectives), ("kernels", sum_kernels(recording.table("kernels")))]}
    tables["ranks"] = pyarrow.Table.from_pylist([about | {
        "rank": rank, "file": about["path"], "worker": get_worker().address,
        "run_ns": (about["end_ns"] or 0) - (about["start_ns"] or 0)}], RANK_COLUMNS)
    for name, table in tables.items():
        (output / name).mkdir(exist_ok=True)
        pyarrow.parquet.write_table(table, output / name / f"{position}.parquet")
    return recording.warnings


def waited(rank: Row) -> int:
    """The two are not added, because a thread often waits for the collective that is running."""
    return int(max(rank["collective_ns"], rank["host_wait_ns"] or 0))


def mark_slow_ranks(ranks: list[Row]) -> None:
    """The slow ranks are those below a clear step in the waits, and are at most half of all.

    A step is clear by the rule with which `perf weave report` finds a single slow rank.
    """
    by_wait = sorted(ranks, key=waited)
    waits = [waited(rank) for rank in by_wait]
    noise = max(rank["run_ns"] for rank in ranks) // 20
    steps = [count for count in range(1, len(waits) // 2 + 1) if waits[count] > noise
             and waits[count] - waits[count - 1] > min(noise, waits[count] // 4)]
    for place, rank in enumerate(by_wait):
        rank["slow"] = place < max(steps, default=0)
        rank["waited_for"] = place == 0 and 1 in steps


def slow_hosts(ranks: list[Row]) -> list[Row]:
    slow = Counter(rank["host"] for rank in ranks if rank["slow"] and rank["host"])
    every = Counter(rank["host"] for rank in ranks)
    return [{"host": host, "slow_ranks": count, "ranks": every[host]}
            for host, count in slow.most_common()]


def show(line: str, file: TextIO = sys.stdout) -> None:
    """Names come from the traces, and must not act as a terminal's control sequences."""
    print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), file=file)


def print_findings(ranks: list[Row]) -> None:
    show(f"{len(ranks)} ranks waited up to {max(map(waited, ranks)) / 1e6:.3f} ms for each other.")
    slow = sorted((rank for rank in ranks if rank["slow"]), key=waited)
    for rank in slow:
        if rank["waited_for"]:
            show(f"The others wait for rank {rank['rank']}.")
        place = f" on {rank['host']}" if rank["host"] else ""
        show(f"Slow: rank {rank['rank']}{place}, which waited {waited(rank) / 1e6:.3f} ms.")
    for host in slow_hosts(ranks):
        show(f"Slow: host {host['host']}, with {host['slow_ranks']} of its {host['ranks']} ranks.")
    if not slow:
        show("No rank holds up the others.")


def reduce_all(client: Any, files: list[Path], output: Path) -> int:
    """Returns how many files were read. One that cannot be does not stop the others."""
    tasks = client.map(reduce_rank, range(len(files)), files, output=output, pure=False)
    for file, task in zip(files, tasks):
        try:
            for warning in task.result():
                show(f"warning: {file}: {warning}", sys.stderr)
        except perf_weave.Error as error:
            show(f"left out: {error}", sys.stderr)
    return sum(task.status == "finished" for task in tasks)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="one for each rank")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FOLDER",
                        help="a new folder for the Parquet files, which all workers can reach")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--scheduler", metavar="ADDRESS", help="use this Dask cluster")
    where.add_argument("--workers", type=int, metavar="N", help="start this many on this machine")
    parser.add_argument("--json", action="store_true", help="print JSON")
    options = parser.parse_args()
    try:
        options.output.mkdir(parents=True)
    except OSError as error:
        parser.error(f"cannot make the folder {options.output}: {error.strerror}")

    with ExitStack() as stack:
        cluster = options.scheduler or stack.enter_context(LocalCluster(
            n_workers=options.workers, threads_per_worker=1, host="127.0.0.1",
            dashboard_address=None, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}))
        client = stack.enter_context(Client(cluster))
        count = reduce_all(client, [file.absolute() for file in options.files],
                           options.output.absolute())
    if count == 0:
        return 1
    ranks = pyarrow.parquet.read_table(options.output / "ranks").sort_by("rank").to_pylist()
    ((number, files),) = Counter(rank["rank"] for rank in ranks).most_common(1)
    if files > 1:
        show(f"rank {number} is in {files} files. Give each rank's as one folder.", sys.stderr)
        return 1
    mark_slow_ranks(ranks)
    if options.json:
        print(json.dumps({"ranks": ranks, "slow_hosts": slow_hosts(ranks)}, indent=2))
    else:
        print_findings(ranks)
    return 0 if count == len(options.files) else 1


if __name__ == "__main__":
    sys.exit(main())
