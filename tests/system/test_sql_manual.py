"""Documentation/sql.md has the real schema, and each of its queries gives the right answer."""
import re
import sqlite3
from collections import Counter

import pytest
from harness import SHARED, TOP, needs_perf, needs_shared, report, run
from tables import ALL_REDUCE, query, values, write_rank

PAGE = (TOP / "Documentation" / "sql.md").read_text()
QUERIES = dict(re.findall(r"^### ([^\n]*)\n.*?```sql\n(.*?)```", PAGE, re.S | re.M))
LAST_RANK = "The rank that arrives last at each collective"
# By write_rank(0) alone.
ANSWERS = {
    "Kernels by time": [(ALL_REDUCE, 2, 800_000, 400_000), ("gemm", 2, 181_000, 91_000),
                        ("update", 2, 100_000, 50_000), ("relu", 2, 20_000, 10_000)],
    "GPU time by module and operator": [
        (None, None, 4, 900_000), ("nn.Module: Linear_0", "aten::addmm", 2, 181_000),
        (None, "aten::relu", 2, 20_000)],
    "GPU time launched during each range": [("step", 8, 1_101_000), ("forward", 4, 201_000)],
    "Copies and their bandwidth": [("to_device", "pageable", 2, 200_000, 5.0)],
    "Kernels that run during collectives": [("update", 60_000)],
}


def test_the_page_has_the_real_schema():
    rows = dict(re.findall(r"^\| (`\w+`|\*\w+\*) \|[^|\n]*\| ([^|\n]*) \|$", PAGE, re.M))

    def expand(cell):
        return [name for word in cell.split(", ")
                for name in (expand(rows[word]) if word[0] == "*" else [word.strip("`")])]

    database = sqlite3.connect(":memory:")
    database.executescript(run("perf-weave", "query", "--schema").stdout)
    real = {table: [column[1] for column in database.execute(f"PRAGMA table_info({table})")]
            for table, in database.execute("SELECT name FROM sqlite_master").fetchall()}
    assert {name.strip("`"): expand(cell) for name, cell in rows.items() if name[0] == "`"} == real
    assert dict(values("SELECT m.name, count(*) FROM sqlite_master m, pragma_table_info(m.name) "
                       "GROUP BY 1", write_rank(0))) == {t: len(real[t]) for t in real}


def test_each_query_has_a_test():
    source = (TOP / "tests" / "system" / "test_sql_manual.py").read_text()
    assert len(QUERIES) == 10 and all(f'"{title}"' in source for title in QUERIES)


@pytest.mark.parametrize("title", ANSWERS)
def test_answer_for_a_made_up_job(title):
    assert values(QUERIES[title], write_rank(0)) == ANSWERS[title]


def test_longest_gaps():
    rows = values(QUERIES["The longest gaps, and the launches that ended them"], write_rank(0))
    assert sorted(rows[:2]) == [(0, 1_230_000, 250_000, "cudaLaunchKernel", 1_400_000),
                                (0, 2_230_000, 250_000, "cudaLaunchKernel", 2_400_000)]
    assert rows[2] == (0, 1_900_000, 120_000, "cudaMemcpyAsync", 2_010_000)
    assert [row[2] for row in rows[3:]] == [70_000, 70_000, 20_000, 19_000]


def test_last_rank_of_a_made_up_job():
    ranks = [write_rank(0, late=30), write_rank(1, late=200), write_rank(2)]
    assert values(QUERIES[LAST_RANK], *ranks) == [(0, 1, 200_000), (1, 1, 200_000)]


@needs_shared
def test_last_rank_of_a_real_job_is_the_published_one():
    rows = query(QUERIES[LAST_RANK], *(SHARED / "gpu-traces" / "dlrm-8-ranks").iterdir())
    assert [row["last_rank"] for row in rows] == [7, 7, 7, 7, 7, 5, 5, 4]
    assert [row["skew_ns"] // 1000 for row in rows] == [7624, 1101, 168, 125, 223, 534, 584, 885]


def test_stack_of_the_longest_kernel():
    rows = values(QUERIES["The stack that launched the longest kernel"], write_rank(0, late=390))
    assert [row[0] for row in rows[:2]] == ["aten::addmm", "aten::linear"]
    assert [row for row in rows if row[2]] == [("forward", "model.py", 21), ("main", "train.py", 7)]


@needs_perf
def test_idle_time_is_that_of_the_planted_stalls_and_of_the_report(planted):
    path, spent = planted
    ours = Counter()
    for row in query(QUERIES["Idle time by cause and line"], path):
        ours[row["cause"], row["function"], row["file"], row["line"]] += row["idle_ns"]
    (device,) = report(path)["devices"]
    assert sum(ours.values()) == device["idle_ns"]
    for cause in device["idle"]:
        for where in cause["where"] if cause["cause"] in ("sleep", "lock_wait") else []:
            if where["line"]:
                key = (cause["cause"], where["function"], where["file"], where["line"])
                assert ours[key] == where["ns"]
    naps = sum(ns for (_, function, _, _), ns in ours.items() if function == "take_a_nap")
    assert naps == pytest.approx(spent["take_a_nap"][0], rel=0.1)


@needs_perf
def test_counter_totals_are_the_reports(planted):
    totals, ours = Counter(), Counter()
    for counter in report(planted[0])["counters"]:
        totals[counter["name"], counter["instance"]] += counter["total"] or 0
    for row in query(QUERIES["The total of each counter"], planted[0]):
        ours[row["name"], row["instance"]] += row["total"]
    assert len(+totals) > 3 and +ours == pytest.approx(+totals)
