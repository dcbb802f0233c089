"""What the page and the pictures draw is true, and says what it leaves out."""
import gzip
import itertools
import json
import re
from pathlib import Path

import kineto
import pytest
from harness import SHARED, needs_shared, report, run, wait_until
from large_jobs import write_kernels, write_ranks
from page import export, ns_of, page_data

TRACES = SHARED / "gpu-traces"
MI350X, DLRM = TRACES / "mi350x-training.rocprofv3.json.gz", TRACES / "dlrm-8-ranks"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("pages")


@pytest.fixture(scope="module")
def mi350x(folder):
    """The page, and the trace's own dispatches as (start, end, name), in ns from the first."""
    (tool,) = json.load(gzip.open(MI350X))["rocprofiler-sdk-tool"]
    names = {each["kernel_id"]: each["formatted_kernel_name"] for each in tool["kernel_symbols"]}
    records = tool["buffer_records"]["kernel_dispatch"]
    origin = min(record["start_timestamp"] for record in records)
    return export(MI350X, folder / "mi350x.html"), sorted(
        (record["start_timestamp"] - origin, record["end_timestamp"] - origin,
         names[record["dispatch_info"]["kernel_id"]]) for record in records)


@pytest.fixture(scope="module")
def dlrm(folder):
    return export(DLRM, folder / "dlrm.html")


@pytest.fixture(scope="module")
def back_to_back(folder):
    """5 ms, filled by 60 ranges of one name, each with a kernel of a name of its own."""
    events = []
    for number in range(60):
        events.append(kineto.span("user_annotation", "layer", 1000 + 83 * number, 83))
        events += kineto.launched(f"kernel {number}", number + 1, 1001 + 83 * number,
                                  1010 + 83 * number, 70)
    trace = kineto.write(folder / "ranges.json", events)
    return trace, export(trace, folder / "ranges.html")


def busy_ns(kernels, start, end):
    total = 0
    for first, last, _ in kernels:
        total += max(0, min(last, end) - max(first, start))
        start = max(start, last)
    return total


def painted_share(page, lane, start, end, group=""):
    """How much of the lane is painted between two times. The grid adds about 1 %."""
    pixels, (first, last) = page.pixels(lane, group), page.window()
    left, right = (round(len(pixels[0]) * (ns - first) / (last - first)) for ns in (start, end))
    opacities = [pixel[3] for line in pixels for pixel in line[left:right]]
    return sum(opacities) / 255 / len(opacities)


@needs_shared
def test_one_kernel_of_over_40000_has_its_name_and_length(page, mi350x):
    path, kernels = mi350x
    start, end, name = min(kernels, key=lambda kernel: abs(kernel[0] - 7.641e9))
    assert len(kernels) == 43_915
    page.open(path)
    for reach in (1e8, 1e6, 5e4):
        page.drag(*(page.point_at(start + side * reach, "idle") for side in (-1, 1)))
    queues = [lane for lane in page.texts(".lane") if lane.startswith("queue")]
    assert len(queues) == 5
    middle = (start + end) / 2
    (queue,) = [each for each in queues if page.hover(page.point_at(middle, each))
                .endswith("\n13.2 µs")]
    page.click_at(page.point_at(middle, queue))
    facts = page.facts()
    assert facts["Length"] == f"13.2 µs ({end - start:,} ns)"
    assert round(ns_of(facts["Start"])) == start
    assert facts.get("Whole name", page.texts("#details h3")[0]) == name


@needs_shared
def test_a_crowded_lane_has_its_true_share(page, mi350x):
    path, kernels = mi350x
    idle = 1 - busy_ns(kernels, 12.5e9, 14e9) / 1.5e9
    assert idle == pytest.approx(0.27, abs=0.01)
    page.open(path)
    assert painted_share(page, "idle", 12.5e9, 14e9) == pytest.approx(idle, abs=0.02)
    assert "binned by pixel" in page.text("#binned")
    tip = page.hover(page.point_at(13e9, "idle"))
    assert re.match(r"[\d,]+ slices binned in 1\d\.?\d? ms\n[\d.]+ %  unknown", tip)


@needs_shared
def test_each_gpus_idle_causes_add_up(page, dlrm):
    page.open(dlrm)
    tables = page.value("""[...document.querySelectorAll('details')]
        .filter(table => /^Why GPU . was idle\\d/.test(table.textContent))
        .map(table => [...table.querySelectorAll('tbody tr')].map(row =>
            [...row.cells].map(cell => cell.textContent)))""")
    devices = report(DLRM)["devices"]
    assert len(tables) == 8
    for rows in tables:
        causes = [ns_of(time) for time, _, cause, _ in rows if cause]
        places = [ns_of(time) for time, _, _, place in rows if place and time]
        assert sum(float(share[:-1]) for _, share, cause, _ in rows if cause) == pytest.approx(
            100, abs=0.2)
        assert sum(places) == pytest.approx(sum(causes), rel=0.005)
    assert sum(ns_of(row[0]) for row in tables[0] if row[2]) == pytest.approx(
        devices[7]["idle_ns"], rel=0.005)


@needs_shared
def test_every_rank_is_labelled_and_the_straggler_is_first(page, dlrm):
    page.open(dlrm)
    assert page.text("#title") == "8 ranks in dlrm-8-ranks"
    groups = page.texts(".group button")
    for rank in range(8):
        events = json.load(gzip.open(DLRM / f"rank{rank}.json.gz"))["traceEvents"]
        for tid in {event["tid"] for event in events if event.get("cat") == "cuda_runtime"}:
            assert any(re.match(rf"rank {rank}, thread {tid}\b", title) for title in groups)
        assert f"rank {rank}, GPU {rank}" in groups
    open_threads = [title for title in page.texts(".group button[aria-expanded=true]")
                    if "thread" in title]
    assert groups[1] == "rank 7, GPU 7" and "the straggler" in page.texts(".group")[1]
    assert open_threads == groups[2:2 + len(open_threads)] and open_threads[0].startswith("rank 7")
    assert "ProfilerStep#10" in page.hover(page.point_at(15e6, "ranges", "rank 7, thread"))

    page.click("#findings button", "the longest wait for it")
    start, end = page.window()
    assert end - start == pytest.approx(1.6 * 7_624_000, rel=0.01)


def test_the_tooltip_follows_the_wheel_and_stays_in_view(page, back_to_back):
    page.open(back_to_back[1], "#time=1000000-2000000", size=(1000, 600))
    point = page.point_at(1_540_000, "queue 7")
    assert page.hover(point) == "kernel 18\n70 µs"
    width = page.box("#canvas")["width"]
    page.wheel(point, round(2 * 0.083 * width), "Shift")
    assert page.text("#tip") == "kernel 20\n70 µs"
    for _ in range(8):
        page.wheel(point, 100, "Control")
    assert page.window()[0] == 0 and not page.text("#tip").startswith("kernel 20\n")

    page.value("scrollTo(0, 0)")
    page.value(f"scrollBy(0, {page.box('.lane', 'queue 7')['bottom']} - innerHeight)")
    size = page.value("[document.documentElement.clientWidth, innerHeight]")
    corner = (round(page.box("#canvas")["right"]) - 8, size[1] - 8)
    assert page.hover(corner).startswith("kernel 59")
    tip = page.box("#tip")
    assert tip["bottom"] <= size[1] and tip["right"] <= size[0]


def test_the_wheel_zooms_in_proportion(page, back_to_back):
    factors = []
    for turns in ([-2] * 10, [-20]):
        page.open(back_to_back[1], "#time=1000000-2000000")
        point = page.point_at(1_250_000, "idle")
        for pixels in turns:
            page.wheel(point, pixels, "Control")
        start, end = page.window()
        factors.append(1e6 / (end - start))
        assert start + (end - start) / 4 == pytest.approx(1_250_000, abs=1000)
    assert 1.1 < factors[0] < 1.5 and factors[0] == pytest.approx(factors[1], rel=0.01)


def test_everything_fits_a_window_that_is_narrowed(page, back_to_back):
    page.open(back_to_back[1])
    parts = ("#gpu-flame svg", "#gpu-flame g[name=all] rect", "#idle-flame svg", "#canvas",
             "#step-chart canvas")
    assert page.box(parts[0])["right"] > 1300
    page.browser.resize(900, 1000)
    wait_until(lambda: all(400 < page.box(part)["right"] < 900 for part in parts))
    assert page.value("document.documentElement.scrollWidth") <= 900


def test_ranges_that_touch_are_drawn_apart(page, back_to_back):
    def count_bars(line):
        """A bar is a run of the colour that most of the line has."""
        colour = max(set(line), key=line.count)
        return sum(each == colour for each, _ in itertools.groupby(line))

    page.open(back_to_back[1])
    assert count_bars(page.pixels("ranges")[1]) == 60

    # The browser decodes the picture too. The ranges are the first lines in their colour.
    picture = export(back_to_back[0], "out.png")
    line = page.value(f"""(async bytes => {{
        const image = await createImageBitmap(new Blob([Uint8Array.from(bytes)]));
        const {{width, height}} = image;
        const context = new OffscreenCanvas(width, height).getContext('2d');
        context.drawImage(image, 0, 0);
        const pixels = new Uint32Array(context.getImageData(0, 0, width, height).data.buffer);
        for (let y = 0; y < height; ++y) {{
            const line = [...pixels.subarray(y * width, (y + 1) * width)];
            if (line.filter(pixel => pixel === 0xffc9b7aa).length > width / 2) return line;
        }}
    }})({list(picture.read_bytes())})""")
    assert count_bars(line) == 60


def test_the_axis_has_fitting_units(page, back_to_back):
    page.open(back_to_back[1])
    assert page.texts("#ticks span")[:3] == ["0", "0.5 ms", "1.0 ms"]
    page.open(back_to_back[1], "#time=4000000-4001000")
    assert page.texts("#ticks span")[:3] == ["4.0000 ms", "+100 ns", "+200 ns"]


def test_no_two_colours_have_one_label(page):
    padding = "at::native::Padding<float, 4>, " * 4
    names = [f"void kernel<{padding}{kind}>(int)" for kind in ("Add", "Mul")] + [
        "copies", "unknown"]
    events = [event for number, name in enumerate(names, 1)
              for event in kineto.launched(name, number, 100 * number, 100 * number + 10, 20)]
    events.append(kineto.span("gpu_memset", "Memset", 600, 5, 0, 7, device=0, stream=7))
    page.open(export(kineto.write("trace.json", events), "out.html"))
    labels = page.texts("#legend .key")
    colours = page.value("[...document.querySelectorAll('#legend i')].map(i => i.style.background)")
    assert len(labels) == len(set(labels)) == len(set(colours)) >= 7


def test_slices_that_lie_too_deep_are_counted(page):
    events = [kineto.span("user_annotation", f"level {n}", n, 100 - 2 * n) for n in range(11)]
    page.open(export(kineto.write("trace.json", events), "out.html"))
    assert "ranges: 3 deeper slices left out" in page.text(".group")


def test_a_binned_stretch_says_so_and_gives_the_command_for_its_window(page):
    trace = "it's a $(trace).json"
    kernels = write_kernels(trace, 140_000)
    path = export(trace, "out.html")
    (queue,) = [lane for group in page_data(path)["timeline"]["groups"] for lane in group["lanes"]
                if lane["name"] == "queue 7"]
    (row,) = queue["rows"]
    assert len(row["length"]) + sum(count for _, _, count, *_ in row["bins"]) == len(kernels)
    assert sum(row["length"]) + sum(sum(each[4::2]) for each in row["bins"]) == sum(
        length for _, _, length in kernels)

    # What the top of the page leads to has its detail.
    page.open(path)
    page.click("#gap-list button")
    assert page.facts()["Ended by"] == kernels[7000][0] and "export" not in page.text("#binned")

    start, length, count, *shares = row["bins"][len(row["bins"]) // 2]
    inside = [each for each in kernels if start <= each[1] < start + length]
    page.open(path, f"#time={start}-{start + length}")
    assert "hatched stretches are binned" in page.text("#binned")
    heading, *lines = page.hover(page.point_at(start + length / 2, "queue 7")).splitlines()
    assert heading.startswith(f"{len(inside)} slices binned in")
    assert sum(float(line.split()[0]) for line in lines) == pytest.approx(
        100 * sum(each[2] for each in inside) / length, abs=0.3)

    page.click("#binned button", "Copy")
    assert page.value("getSelection().toString()") == page.text("#binned code")
    run("sh", "-c", page.text("#binned code").replace("perf weave", "perf-weave"))
    page.open("window.html")
    name, first, ns = inside[len(inside) // 2]
    page.click_at(page.point_at(first + ns / 2, "queue 7"))
    assert page.texts("#details h3")[0] == name and f"({ns:,} ns)" in page.facts()["Length"]
    assert "hatched" not in page.text("#binned")


def test_512_ranks_have_a_heat_map_and_the_lanes_of_their_outliers(page):
    job = write_ranks("job", 512)
    page.open(export(job, "out.html"))
    assert Path("out.html").stat().st_size < 5e6
    gpus = [title for title in page.texts(".group button") if "GPU" in title]
    assert gpus[:3] == ["mean of 512 GPUs", "rank 11, GPU 0 of node11", "rank 7, GPU 0 of node7"]
    assert gpus[-1] == "rank 9, GPU 0 of node9" and len(gpus) == 9
    assert "idle 40 %" in page.text(".group") and "all 512 GPUs, and 8 of" in page.text("#cuts")
    busy = sum(device["busy_ns"] for device in report(job)["devices"]) / 512
    assert painted_share(page, "work", *page.window()) == pytest.approx(busy / 20e6, abs=0.02)

    def cell(rank, step):
        return page.point_in("#heat-map", across=(rank + 0.5) / 512, down=(step + 0.5) / 20)

    def darkest_rank():
        greens = [green for _, green, _, _ in page.canvas_lines("heat-map", 5, 1)[0]]
        return int((greens.index(min(greens)) + 1) * 512 / len(greens))

    assert darkest_rank() == 11
    page.value("document.getElementById('heat-measure').focus()")
    page.press("i")
    assert darkest_rank() == 7
    assert page.hover(cell(300, 5)).splitlines() == [
        "rank 300, GPU 0 of node300, step 5", "not in collectives 500 µs (50.0 %)",
        "computing 320 µs (32.0 %)", "idle 180 µs (18.0 %)"]

    page.click_at(cell(10, 5))
    command = page.text("#heat-choice code").replace("perf weave", "perf-weave")
    page.press("ArrowRight", "ArrowDown", "Enter")
    assert page.facts()["On"] == "rank 11, GPU 0 of node11, queue 7"
    assert ns_of(page.facts()["Start"]) == pytest.approx(6_005_000)
    run("sh", "-c", command)
    assert "rank 10, GPU 0" in page.open("rank.html").texts(".group button")
