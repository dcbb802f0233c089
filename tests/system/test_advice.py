"""Predictions and advice on made-up jobs, where the right answer is exact, and on real traces."""
import kineto
import pytest
from harness import needs_shared, report, run, weave_json
from imports import TRACES, query
from simulated_job import Job, all_reduce


def hidden_host(ranks, _):
    ranks[0].launch("forward", 24_000)
    ranks[0].compute("log_metrics", 14_000)
    ranks[0].synchronize()


def slow_loader(ranks, _):
    ranks[0].compute("enumerate(DataLoader)#next", 20_000, "user_annotation")
    ranks[0].launch("forward", 8000)


def needless_wait(ranks, _):
    ranks[0].compute("build_inputs", 10_000)
    ranks[0].launch("forward", 14_000)
    ranks[0].synchronize()


def two_queues(ranks, _):
    rank = ranks[0]
    rank.launch("forward", 8000)
    rank.launch("side_branch", 16_000, queue=8)
    rank.make_wait(7, 8)
    rank.launch("update", 8000)
    rank.make_wait(8, 7)


def slow_rank(ranks, _):
    ranks[2].compute("extra_work", 14_000)
    for rank in ranks:
        rank.launch("forward", 10_000)
    all_reduce(ranks, 2000)
    for rank in ranks:
        rank.synchronize()


def tiny_kernels(ranks, _):
    for _ in range(20):
        ranks[0].compute("dispatch", 55)
        ranks[0].launch("add", 8)


def exposed_all_reduce(ranks, _):
    for rank in ranks:
        rank.launch("forward", 10_000)
    all_reduce(ranks, 5000)


def pageable_input(ranks, _):
    ranks[0].copy_pageable(4000, 50_000_000)
    ranks[0].launch("forward", 10_000)


def with_call(name):
    def step(ranks, _):
        ranks[0].call(name, 20_000)
        ranks[0].launch("forward", 8000)
    return step


def job_of(step, factors=None):
    return Job(step, factors, ranks=4 if step in (slow_rank, exposed_all_reduce) else 1)


@pytest.mark.parametrize("step, factors", [
    (slow_loader, {"enumerate(DataLoader)#next": 0.5}),
    (slow_loader, {"enumerate(DataLoader)#next": 0}),
    (slow_loader, {"forward": 4}),
    (hidden_host, {"log_metrics": 0}),
    (hidden_host, {"forward": 0.75}),
    (needless_wait, {"print_loss": 0}),
    (needless_wait, {"build_inputs": 0.5, "forward": 2}),
    (two_queues, {"side_branch": 0.25}),
    (two_queues, {"forward": 0.25}),
    (two_queues, {"forward": 3}),
    (slow_rank, {"extra_work": 0}),
    (slow_rank, {"extra_work": 0.5}),
    (slow_rank, {"forward": 0.5}),
    (tiny_kernels, {"dispatch": 2}),
    (tiny_kernels, {"add": 20})])
def test_a_prediction_is_the_time_of_the_changed_job(step, factors):
    before, after = job_of(step), job_of(step, factors)
    flags = [word for name, factor in factors.items() for word in ("--what-if", f"{name}={factor}")]
    what_if = weave_json("report", *before.write(), *flags)["what_if"]
    assert (what_if["now_ns"], what_if["predicted_ns"]) == (before.ns, after.ns)


def test_a_faster_kernel_exposes_the_host():
    before, after = job_of(hidden_host), job_of(hidden_host, {"forward": 0.25})
    result = weave_json("report", *before.write(), "--what-if", "forward=0.25")
    # A wait that finds its work done takes 1 us, which a trace without such a wait cannot tell.
    assert result["what_if"]["predicted_ns"] == after.ns - 9 * 1000
    assert result["findings"][0].startswith(
        "If forward took 0.25 times as long, the run would take 132 ms instead of 240 ms: 45 %")


def test_a_function_keeps_the_work_that_it_launches_and_the_report_says_so():
    def step(ranks, _):
        with ranks[0].inside("train.py(3): evaluate", "python_function"):
            ranks[0].launch("void lib::gemm<float, 8>(float*)", 5000)
    files = Job(step).write()
    finding = weave_json("report", *files, "--what-if", "evaluate=0")["findings"][0]
    assert "no change" in finding and "not the 50.0 ms of GPU work" in finding
    for name in ("gemm", "lib::gemm<...>"):
        result = weave_json("report", *files, "--what-if", f"{name}=0.5")
        assert result["what_if"]["predicted_ns"] == 25 * 10**6


def test_a_prediction_from_an_import_says_that_it_is_a_bound():
    result = weave_json("report", *job_of(slow_loader).write(), "--what-if", "forward=0.5")
    assert result["what_if"]["missing"] == ["which thread waits for which"]
    assert result["what_if"]["is_bound"] and "only a bound" in result["findings"][0]


@pytest.mark.parametrize("step, rule, remedy, words", [
    (slow_loader, "data_loading", {"enumerate(DataLoader)#next": 0}, "DataLoader workers"),
    (needless_wait, "needless_sync", {"print_loss": 0}, "in print_loss (train.py:9)"),
    (needless_wait, "host_code", {"build_inputs": 0}, "on the host, in build_inputs (train.py:7)"),
    (slow_rank, "straggler", {"extra_work": 0}, "more than they did on the host, in extra_work")])
def test_the_gain_of_advice_is_that_of_its_remedy(step, rule, remedy, words):
    before, after = job_of(step), job_of(step, remedy)
    result = weave_json("report", *before.write())
    (advice,) = [item for item in result["advice"] if item["rule"] == rule]
    assert advice["gain_ns"] == before.ns - after.ns
    assert words in advice["text"] and advice["text"] in result["findings"]


@pytest.mark.parametrize("step, rule, gain_us", [
    (tiny_kernels, "launch_bound", 199 * (60 - 8)),
    (exposed_all_reduce, "exposed_communication", 10 * 5000),
    (pageable_input, "pageable_copy", 10 * 4015),
    (with_call("cudaMalloc"), "allocation", 9 * (20_005 - 8000)),
    (with_call("cuModuleLoadData"), "compilation", 9 * (20_005 - 8000))])
def test_each_fault_gets_its_own_rule_and_no_other(step, rule, gain_us):
    result = weave_json("report", *job_of(step).write())
    (advice,) = result["advice"]
    assert (advice["rule"], advice["gain_ns"]) == (rule, 1000 * gain_us)
    assert result["findings"][0] == result["advice"][0]["text"]


@pytest.mark.parametrize("step", [hidden_host, two_queues])
def test_a_healthy_job_gets_no_advice(step):
    assert weave_json("report", *job_of(step).write())["advice"] == []


@pytest.mark.parametrize("step, expected_us", [
    (two_queues, {"side_branch": 160_000, "update": 80_000}),
    (needless_wait, {"forward": 140_000, "build_inputs": 90_000}),
    (slow_rank, {"extra_work": 126_000, "forward": 100_000, "ncclDevKernel_AllReduce": 20_000})])
def test_the_critical_path_leaves_out_what_is_hidden(step, expected_us):
    path = weave_json("report", *job_of(step).write())["critical_path"]
    parts = ("host_ns", "kernel_ns", "copy_ns", "collective_ns", "latency_ns")
    assert sum(path[part] for part in parts) == path["ns"]
    large = {item["function"]: item["ns"] / 1000 for item in path["activities"] if item["ns"] > 1e6}
    assert large == pytest.approx(expected_us, rel=0.12 if step is slow_rank else 0.001)


def test_a_wait_for_work_whose_launch_is_not_recorded_is_not_called_latency():
    kernels = [kineto.launched("gemm", number, 0, 1000 * number, 100)[1] for number in (1, 2)]
    trace = kineto.write("kernels.json", kernels)
    path = report(trace)["critical_path"]
    assert path["unknown_latency_ns"] == path["latency_ns"] == 900_000
    assert "Critical path: kernels 18.2%, unknown 81.8%\n" in run(
        "perf-weave", "report", "-i", trace).stdout


@pytest.mark.parametrize("arguments, status, words", [
    ("--what-if forward", 2, "is not GLOB=FACTOR"),
    ("--what-if forward=-1", 2, "from 0 to 1000"),
    ("--what-if forward=nan", 2, "from 0 to 1000"),
    ("--what-if =1", 2, "is not GLOB=FACTOR"),
    ("--what-if backward=0", 1, "no function, range, operator or kernel named backward"),
    ("--what-if forward=0 --time 2%,3%", 1, "no GPU work starts in the selected part"),
    ("--step epoch", 1, "no range, mark or repeated kernel named epoch"),
    ("--fail-above 5%", 2, "requires --diff")])
def test_a_bad_question_is_refused(arguments, status, words):
    files = job_of(hidden_host).write()
    assert words in run("perf-weave", "report", "-i", *files, *arguments.split(),
                        status=status).stderr


@needs_shared
@pytest.mark.parametrize("names", [
    "a100-*", "dlrm-*", "event-*", "h100-bert*.gz", "h100-two*", "matmul*", "mi300-bert*.gz",
    "mi300-jax*", "mi350x*", "nccl*", "resnet*", "two-gpus*", "two-of-128*.0.*"])
def test_an_unchanged_replay_takes_as_long_as_the_real_run(names):
    (path,) = TRACES.glob(names)
    ((span_ns,),) = query(path, """select max(end_ns) - min(start_ns) from (
        select start_ns, end_ns from kernels union all select start_ns, end_ns from copies)""")
    what_if = weave_json("report", path, "--what-if", "*=1")["what_if"]
    assert what_if["predicted_ns"] == what_if["now_ns"] == pytest.approx(span_ns, rel=0.01)


@needs_shared
@pytest.mark.parametrize("gpu, mean", [("h100", "5.12 us"), ("mi300", "6.47 us")])
def test_bert_is_launch_bound(gpu, mean):
    result = report(TRACES / f"{gpu}-bert-small.kineto.json.gz")
    assert [item["rule"] for item in result["advice"]] == ["launch_bound"]
    assert result["findings"][0].startswith(
        f"The job is launch-bound. Its 60 kernels average {mean}")
    assert result["advice"][0]["gain_ns"] < result["devices"][0]["idle_ns"]
    assert not any("cannot show" in text or "unknown" in text for text in result["findings"])


@needs_shared
def test_resnet_waits_for_its_loader():
    result = report(TRACES / "resnet50-slow-loader.kineto.json.gz")
    assert [item["rule"] for item in result["advice"]] == ["data_loading"]
    assert result["findings"][0] == result["advice"][0]["text"]
    lengths = [round(step["ns"] / 1e6) for step in result["steps"]["list"]]
    assert (len(lengths), min(lengths), max(lengths)) == (6, 149, 159)
    (loader,) = [item for item in result["steps"]["typical"] if "DataLoader" in item["function"]]
    assert 44e6 < loader["ns"] < 47e6


@needs_shared
def test_a_gpu_that_is_busy_with_kernels_or_copies_is_on_the_critical_path():
    # CloverLeaf waits after each kernel, so all of its busy time is on the path.
    result = report(TRACES / "a100-cloverleaf.nsys.sqlite.gz")
    path = result["critical_path"]
    assert path["kernel_ns"] + path["copy_ns"] == pytest.approx(303_795_463, rel=0.01)
    assert report(TRACES / "h100-two-gpus.nsys.sqlite.gz")["findings"][0].startswith("Copies, not")


@needs_shared
def test_a_slow_first_copy_is_no_needless_wait_and_weights_are_no_steps():
    result = report(TRACES / "matmul.rpd")
    assert (result["advice"], result["steps"]) == ([], None)
