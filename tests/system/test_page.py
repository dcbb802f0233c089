"""Each control of the page, on a made-up job whose every time is known."""
import os
import re

import kineto
import pytest
from harness import needs_perf, report, run, wait_until
from kineto import HOSTILE
from page import export, ns_of
from simulated_job import Job

GEMM = ("void cutlass::gemm<" + ", ".join(f"cutlass::layout::Tile<{n}>" for n in range(12))
        + ">(float*)")
ORIGIN_US = 1000  # When the job starts, and so the page's time 0.


def step(ranks, index):
    """Step 6 is slow, and the longest gemm is that of step 3. A relu runs beside each gemm."""
    (rank,) = ranks
    with rank.inside(f"ProfilerStep#{index}"), rank.inside("train.py(3): main", "python_function"):
        rank.compute("load_batch", 3000)
        if index == 6:
            rank.compute("save_checkpoint", 20000)
        with rank.inside("model.py(12): forward", "python_function"):
            with rank.inside("aten::linear", "cpu_op"), rank.inside("aten::addmm", "cpu_op"), \
                    rank.inside("aten::mm", "cpu_op"), rank.inside("aten::deepest", "cpu_op"):
                rank.compute("aten::empty", 100, "cpu_op")
                rank.launch(GEMM, 2300.5 if index == 3 else 2000)
            rank.launch("relu", 400, queue=9)
        rank.synchronize()


class Planted:
    def __init__(self, folder):
        job = Job(step)
        self.events = job.ranks[0].events
        (self.trace,) = job.write(folder / "rank")
        self.page = export(self.trace, folder / "job.html")

    def times(self, name, index):
        """The start and the end of that event, in ns of the page."""
        event = [each for each in self.events if each["name"].endswith(name)][index]
        return [round(1000 * (event["ts"] - ORIGIN_US + us)) for us in (0, event["dur"])]

    def middle(self, name, index):
        return sum(self.times(name, index)) / 2

    def around(self, index):
        """The fragment of a URL that shows one step."""
        return "#time={}-{}".format(*self.times(f"ProfilerStep#{index}", 0))


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return Planted(tmp_path_factory.mktemp("job"))


def assert_fits(page, times):
    """The timeline is on the screen, and this time fills most of it."""
    (start, end), (first, last) = page.window(), times
    assert start <= first and last <= end and end - start < 2 * (last - first)
    assert 0 < page.box("#canvas")["y"] < 500


def without_spaces(text):
    return "".join(text.replace("µs", "us").split())


def test_advice_has_its_gain_and_leads_to_its_worst_gap(page, job):
    advice = report(job.trace)["advice"]
    page.open(job.page)
    assert len(advice) >= 2 and len(page.texts(".advice")) == len(advice)
    for card, expected in zip(page.texts(".advice"), advice):
        assert without_spaces(expected["text"]) in without_spaces(card)
        assert ns_of(card) == pytest.approx(expected["gain_ns"], rel=0.005)
    tops = [page.box(part)["y"] for part in ("#summary", "#steps", "#gaps", "#timeline")]
    assert tops == sorted(tops)

    page.value("[...document.querySelectorAll('.advice')].find(card => "
               "card.textContent.includes('save_checkpoint')).querySelector('button').focus()")
    page.press("Enter")
    assert_fits(page, (job.times(GEMM, 5)[1], job.times(GEMM, 6)[0]))
    assert "in save_checkpoint (train.py:7)" in page.text("#details h3")


def test_the_longest_gap_leads_to_its_cause_its_stack_and_its_launch(page, job):
    start, end = job.times(GEMM, 5)[1], job.times(GEMM, 6)[0]
    page.open(job.page)
    gaps = page.texts("#gap-list button")
    assert ns_of(gaps[0]) == pytest.approx(end - start, rel=0.005) and "save_checkpoint" in gaps[0]
    assert len(gaps) == 9 and all("load_batch" in gap for gap in gaps[1:])

    page.click("#gap-list button")
    assert_fits(page, (start, end))
    facts = page.facts()
    assert [round(ns_of(time)) for time in facts["Time"].split(" to ")] == [start, end]
    assert facts["Length"] == "20 ms (20,000,000 ns)"
    assert "save_checkpoint" in facts[f"{100 * 20e6 / (end - start):.1f} %"]
    assert page.texts(".stack li") == ["save_checkpoint train.py:7", "main train.py:3"]
    page.click("#details button", "cutlass::gemm")
    assert round(ns_of(page.facts()["Start"])) == end


def test_each_way_to_a_step_leads_there(page, job):
    page.open(job.page)
    assert re.fullmatch(r"Step 6 took 25\.1 ms: 20\.0 ms more .* in save_checkpoint \(train.py:7\)",
                        page.text("#slow-steps"))
    page.click("#slow-steps button")
    assert_fits(page, job.times("ProfilerStep#6", 0))
    assert page.facts()["Kind"] == "slow step"

    bar = page.point_in("#step-chart .u-over", across=0.255, down=0.9)
    assert page.hover(bar).startswith("Step 2: 5.1")
    page.click_at(bar)
    assert_fits(page, job.times("ProfilerStep#2", 0))

    page.type_into("#step-number", ["4", "Enter"])
    assert_fits(page, job.times("ProfilerStep#4", 0))
    page.click("#tables td:first-child button", "6")
    assert_fits(page, job.times("ProfilerStep#6", 0))


def test_a_kernel_has_its_whole_name_exact_times_and_launch(page, job):
    page.open(job.page, job.around(3))
    assert [lane.split("show")[0] for lane in page.texts(".lane")] == [
        "steps", "critical path", "idle", "queue 7", "queue 9", "ranges", "frames", "operators",
        "API calls"]
    start, end = job.times(GEMM, 3)
    launch = job.times("cudaLaunchKernel", 6)[0]

    def has_arrow():
        """Whether there is black ink where the arrow must cross the lane of ranges."""
        x = page.point_at(launch, "ranges")[0] - round(page.box("#canvas")["x"])
        return any(max(pixel[:3]) < 110 and pixel[3] > 200
                   for pixel in page.pixels("ranges")[8][x - 30:x + 5])

    assert not has_arrow()
    page.click_at(page.point_at((start + end) / 2, "queue 7"))
    facts = page.facts()
    assert facts["Whole name"] == GEMM and facts["Length"] == "2.3 ms (2,300,500 ns)"
    assert [round(ns_of(facts[name])) for name in ("Start", "End", "At")] == [start, end, launch]
    assert facts["On"] == "rank 0, GPU 0, queue 7" and facts["By"] == "rank 0, thread 10"
    assert page.texts(".stack li")[-2:] == ["forward model.py:12", "main train.py:3"]
    assert has_arrow()

    page.click("#details button", "cudaLaunchKernel")
    assert round(ns_of(page.facts()["Start"])) == launch and "gemm" in page.facts()["Launched"]


def test_groups_and_deep_lanes_open_and_close(page, job):
    page.open(job.page, job.around(3))
    page.click(".lane button", "show 2 deeper rows")
    point = page.point_at(job.middle("aten::empty", 3), "operators", row=4)
    assert page.hover(point) == "aten::empty\n100 µs"
    page.click(".group button", "GPU 0")
    assert "queue 7" not in page.texts(".lane")
    point = page.point_at(job.middle("load_batch", 3), "frames", row=1)
    assert page.hover(point) == "load_batch\n3 ms"


def test_the_critical_path_is_set_off(page, job):
    page.open(job.page, job.around(3))

    def colours():
        left = round(page.box("#canvas")["x"])
        places = (("queue 7", GEMM), ("queue 9", "relu"), ("frames", "load_batch"))
        return [page.pixels(lane)[1][page.point_at(job.middle(name, 3), lane)[0] - left]
                for lane, name in places]

    gemm, relu, load_batch = colours()
    page.click("#show-path")
    after = colours()
    # The relu ends before the gemm beside it does, so nothing waits for it.
    assert after[0] == gemm and after[2] == load_batch and sum(after[1]) > sum(relu) + 100


def test_the_mouse_and_the_buttons_zoom(page, job):
    page.open(job.page)
    whole = page.window()
    assert whole == [0, job.times("ProfilerStep#9", 0)[1]]
    page.drag(page.point_at(20e6, "idle"), page.point_at(40e6, "idle"))
    assert page.window() == pytest.approx([20e6, 40e6], abs=1e5)
    page.click("#zoom-in")
    assert page.window() == pytest.approx([25e6, 35e6], abs=1e5)
    page.click("#zoom-out")
    assert page.text("#shown") == "Showing 20 ms"
    page.click("#show-all")
    assert page.window() == whole


def test_the_keyboard_zooms_pans_and_selects(page, job):
    page.open(job.page, "#time=20000000-29000000")
    for key, window in (("w", [21.5, 27.5]), ("d", [22.7, 28.7]), ("a", [21.5, 27.5]),
                        ("s", [20, 29]), ("+", [21.5, 27.5]), ("-", [20, 29])):
        page.press(key)
        assert page.window() == pytest.approx([1e6 * ms for ms in window])

    page.open(job.page, job.around(3))
    page.value("document.getElementById('scroller').focus()")
    page.press(*["ArrowDown"] * 4)
    assert round(ns_of(page.facts()["Start"])) == job.times(GEMM, 3)[0]
    page.press("ArrowRight", "ArrowRight", "ArrowLeft", "f")
    assert_fits(page, job.times(GEMM, 4))
    page.press("ArrowDown", "ArrowUp")
    assert round(ns_of(page.facts()["Start"])) == job.times(GEMM, 4)[0]
    page.press("Escape", "0", "/", "w")
    assert page.facts() == {} and page.window()[0] == 0
    assert page.value("document.getElementById('find').value") == "w"


def test_tab_reaches_every_control(page, job):
    page.open(job.page, "#filter=relu&find=relu")
    controls = ("[...document.querySelectorAll('button, input, select, summary, #scroller')]"
                ".filter(control => control.checkVisibility())")
    page.value("addEventListener('focusin', event => { event.target.dataset.reached = 'yes'; })")
    missed = f"{controls}.filter(control => !control.dataset.reached).map(c => c.outerHTML)"
    count = len(page.value(missed))
    assert count > 30
    for _ in range(count + 10):  # A box that scrolls is a stop too.
        page.browser.key("Tab")
        if not page.value(missed):
            break
    assert page.value(missed) == []


def test_a_row_leads_to_its_runs(page, job):
    page.open(job.page)
    page.click("#tables button[title]", "cutlass::gemm")
    assert_fits(page, job.times(GEMM, 3))
    assert page.text("#found") == "4 of 10 runs, 20.3 ms in all"
    page.click("#next-run")
    assert round(ns_of(page.facts()["Start"])) == job.times(GEMM, 4)[0]
    page.click("#previous-run")
    assert page.text("#found").startswith("4 of")

    page.click("#show-all")
    page.type_into("#find", [*"RELU", "Enter", "Enter"])
    assert page.text("#found") == "2 of 10 runs, 4 ms in all"
    assert round(ns_of(page.facts()["Start"])) == job.times("relu", 1)[0]


def test_tables_filter_and_sort(page, job):
    page.open(job.page)
    page.value("void ([...document.querySelectorAll('details')].find(table => "
               "table.textContent.startsWith('API calls')).id = 'calls')")
    names = "#calls td:last-child"
    assert page.texts(names) == ["cudaDeviceSynchronize", "cudaLaunchKernel"]
    page.click("#calls th button", "count")
    assert page.texts(names) == ["cudaLaunchKernel", "cudaDeviceSynchronize"]
    page.click("#calls th button", "total")  # By their digits, 100 µs would be more than 20 ms.
    assert page.texts(names) == ["cudaDeviceSynchronize", "cudaLaunchKernel"]
    page.click("#calls th button", "total")
    assert page.texts(names) == ["cudaLaunchKernel", "cudaDeviceSynchronize"]

    page.type_into("#filter", "DeviceSync")
    rows = page.texts("#tables tbody tr")
    assert rows and all("cudaDeviceSynchronize" in row for row in rows)
    assert page.text("#calls summary") == "API calls1 of 2 rows"
    assert "Kernels" not in page.text("#tables summary")


def test_a_flame_graph_has_search_zoom_and_reset(page, job):
    page.open(job.page)

    def wait_for_share(share):
        frame = "#gpu-flame g[name=relu] rect"
        wait_until(lambda: page.box(frame)["width"] == pytest.approx(
            share * page.box("#gpu-flame svg")["width"], abs=2))

    page.type_into("#gpu-flame input", "relu")
    assert page.text("#gpu-flame .note").startswith("1 frame: 4 ms, 16.5 %")
    assert page.value("document.querySelectorAll('#gpu-flame rect[fill=\"#f58fd0\"]').length") == 1
    page.press("Enter")
    wait_for_share(1)
    page.click("#gpu-flame button", "Reset")
    wait_for_share(4000 / 24300.5)
    assert page.text("#gpu-flame .note") == "Click a frame to zoom."
    page.click("#gpu-flame g[name=relu] rect")
    wait_for_share(1)


def test_the_url_keeps_the_view(page, job):
    page.open(job.page)
    whole = page.window()
    page.click("#gap-list button")
    page.value("history.back()")
    wait_until(lambda: page.window() == whole)

    page.click("#tables button[title]", "cutlass::gemm")
    page.click(".group button", "thread 10")
    page.type_into("#filter", "a&b=#")
    wait_until(lambda: page.url_fields().get("filter") == "a&b=#")

    def state():
        return ([round(ns) for ns in page.window()], page.facts(), page.texts(".lane"),
                page.text("#found"), page.value("document.getElementById('filter').value"))

    before = state()
    page.open(job.page, page.value("location.hash"))
    assert state() == before and before[1]["Whole name"] == GEMM
    page.open(job.page, "#time=9-x&slice=999-999&toggled=-&path=1")
    assert page.window() == whole and page.value("document.getElementById('show-path').checked")


def test_names_stay_text(page, hostile):
    page.open(export(hostile, "out.html"))
    for name in (*HOSTILE[:2], r"esc\x1b[31m\x0a<img src=x onerror=alert(1)>"):
        page.click("#tables details:has(th:nth-child(8)) button[title]", name)
        assert page.texts("#details h3")[0] == page.url_fields()["find"] == name
        assert page.hover(page.point_at(sum(page.window()) / 2, "queue 7")).startswith(name)
        assert f"{HOSTILE[0]} a.py:1" in page.texts(".stack li")
    assert HOSTILE[0] in page.text("#gpu-flame") and HOSTILE[0] in page.text("#gap-list")
    assert page.value("document.querySelectorAll('script').length") == 3
    assert page.value("document.querySelectorAll('img, td b, p b, dd b, h3 b').length") == 0


def test_a_trace_without_gpu_work_has_its_ranges(page):
    trace = kineto.write("trace.json", [kineto.span("user_annotation", "alone", 10, 50)])
    page.open(export(trace, "out.html"))
    assert page.hover(page.point_at(25e3, "ranges")) == "alone\n50 µs"


@needs_perf
def test_the_page_has_all_that_the_text_report_has(page, planted):
    page.open(export(planted[0], "out.html"))
    shown = without_spaces(page.value("document.querySelector('main').textContent"))
    printed = run("perf-weave", "report", "-i", planted[0], env=os.environ | {"COLUMNS": "3000"})
    lines = printed.stdout.splitlines()
    assert "Not recorded" in lines and len(lines) > 80
    # The page has more rows, so a cell may be in another, and it has less to say about cuts.
    cells = [cell for line in lines if "--top 0" not in line for cell in line.split("  ")]
    assert [cell for cell in cells if without_spaces(cell) not in shown] == []
    page.click("#contents button", "Not recorded")
    assert 0 < page.box("summary", "Not recorded")["y"] < 1000


@needs_perf
def test_a_recording_has_thread_states_frames_and_counters(page, planted):
    page.open(export(planted[0], "out.html"))
    titles = page.value("[...document.querySelectorAll('#counters h3')]"
                        ".map(title => title.firstChild.textContent)")
    assert titles[-4:] == ["CPU", "Memory", "Disk", "Network"]
    assert "take_a_nap" in page.text("#idle-flame")

    page.click("#tables details:has(.total) button[title]", "take_a_nap")
    assert page.text("#details h3").startswith("A gap of")
    assert page.hover(page.point_at(sum(page.window()) / 2, "sampled frames")).startswith("main\n")
    page.click_at(page.point_at(sum(page.window()) / 2, "state"))
    assert re.match(r"sleep in take_a_nap \(stalls.cpp:\d+\)", page.text("#details h3"))
    assert any(re.fullmatch(r"main stalls.cpp:\d+", frame) for frame in page.texts(".stack li"))
    assert "memory_used" in page.hover(page.point_in("#counters > :nth-last-child(3) .u-over"))
