"""Collectives across ranks, the straggler, and the length of a report on many ranks."""
import pytest
from harness import by_name, needs_shared, report, run, weave_json
from imports import TRACES, query
from simulated_job import Job, all_reduce


def with_late_rank(late, kernel="ncclDevKernel_AllReduce", on_gpu=False):
    def step(ranks, _):
        for rank in ranks:
            rank.launch("forward", 1000)
        if on_gpu:
            ranks[late].launch("recompute", 6000)
        else:
            ranks[late].compute("write_logs", 7005)
        all_reduce(ranks, 2000, kernel)
        for rank in ranks:
            rank.synchronize()
    return step


@pytest.mark.parametrize("on_gpu, doing", [(False, "on the host, in write_logs (train.py:7)"),
                                           (True, "on the GPU, in recompute")])
def test_each_collective_has_its_skew_and_the_straggler_its_cause(on_gpu, doing):
    result = weave_json("report", *Job(with_late_rank(1, on_gpu=on_gpu), ranks=3).write())
    assert [(item["last_rank"], item["skew_ns"], item["transfer_ns"], item["ranks"], item["bytes"])
            for item in result["collectives"]] == 10 * [
                (1, 6_000_000 if on_gpu else 6_010_000, 2_000_000, 3, None)]
    assert "rank 1" in result["findings"][0] and doing in result["findings"][0]
    assert result["missing_ranks"] == 0


def test_a_rank_that_was_traced_for_a_shorter_time_is_no_straggler():
    def step(ranks, _):
        for rank in ranks:
            rank.launch("forward", 1000)
        all_reduce(ranks, 2000)
    job = Job(step, steps=20, ranks=2)
    job.ranks[1].events = job.ranks[1].events[-20:]
    result = weave_json("report", *job.write())
    assert [item["ranks"] for item in result["collectives"]] == 15 * [1] + 5 * [2]
    assert result["straggler"] is None


def test_a_filter_chooses_whose_steps_and_waits_are_counted():
    def step(ranks, _):
        for rank in ranks:
            with rank.inside("train_step"):
                rank.compute("build_inputs", 4000)
                rank.launch("forward", 5000 * (1 + rank.number))
                rank.synchronize()
    result = weave_json("report", *Job(step, ranks=2).write(), "--gpu", 1)
    assert result["steps"]["list"][3]["busy_ns"] == 10**7
    assert "GPU 9 times" in by_name(result["advice"], "rule")["needless_sync"]["text"]


def test_a_pattern_makes_a_kernel_a_collective():
    files = Job(with_late_rank(2, "my_ring<float>"), ranks=3).write()
    assert weave_json("report", *files)["collectives"] == []
    result = weave_json("report", *files, "--collective", "my_ring*")
    assert (result["collective_count"], result["straggler"]["rank"]) == (10, 2)


def test_the_text_is_bounded_and_names_the_outlier_among_many_ranks():
    def text_of(count):
        files = Job(with_late_rank(17), steps=3, ranks=count).write()
        return run("perf-weave", "report", "-i", *files).stdout
    few, many = text_of(32), text_of(512)
    assert abs(many.count("\n") - few.count("\n")) < 5 and len(many) < 12_000
    assert many.startswith("The others wait for rank 17") and "Why GPU 17 was idle" in many
    assert "The 512 ranks waited from 6.00 ms to 24.0 ms, and the median is 24.0 ms." in many


@needs_shared
def test_dlrm_has_the_published_skews_and_rank_7_is_explained():
    result = report(TRACES / "dlrm-8-ranks")
    published = list(zip([7, 7, 7, 7, 7, 5, 5, 4], [7624, 1101, 168, 125, 223, 534, 584, 885]))
    assert [(item["last_rank"], round(item["skew_ns"] / 1000))
            for item in result["collectives"]] == published
    assert query(TRACES / "dlrm-8-ranks", """
        select distinct last_rank, cast(round(skew_ns / 1000.0) as int)
        from collectives order by collective""") == published
    assert "rank 7" in result["findings"][0] and "DataLoader" in result["findings"][0]
    assert any(finding.startswith("GPU 7 was idle") for finding in result["findings"])
    assert "took 66 % of all kernel time" in result["findings"][-1]
    largest = result["kernel_totals"][0]
    assert (largest["devices"], largest["count"]) == (8, 40)


@needs_shared
def test_overlap_is_as_published_and_missing_ranks_are_counted():
    result = weave_json("report", *sorted(TRACES.glob("two-of-128-ranks.*")))
    assert [(round(device["communication_ns"] / 1000), round(device["overlapped_ns"] / 1000))
            for device in result["devices"]] == [(396_199, 59_216), (379_053, 75_530)]
    assert result["missing_ranks"] == 126
    findings = " ".join(result["findings"])
    assert "126 of the job's 128 ranks are missing" in findings and "No one rank" not in findings


@needs_shared
def test_all_reduces_have_the_published_sizes():
    result = report(TRACES / "nccl-with-sizes.kineto.json.gz")
    reduces = [item for item in result["collectives"] if "AllReduce" in item["name"]]
    assert (len(reduces), sum(item["bytes"] for item in reduces)) == (15, 306_684_384)
    for item in reduces:
        assert item["bytes_per_second"] == pytest.approx(1e9 * item["bytes"] / item["transfer_ns"])
        assert item["skew_ns"] is None  # The other rank is not in the trace.
    assert "launch_bound" in by_name(result["advice"], "rule")
