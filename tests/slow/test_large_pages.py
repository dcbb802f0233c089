"""The page and the pictures of a million kernels, on one GPU and on 512."""
import pytest
from browser import browser
from large_jobs import write_kernels, write_ranks
from page import Page, export, ns_of


@pytest.fixture
def page(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("profile")) as each:
        yield Page(each)
        assert each.errors() == [] and each.requests() == []


def export_all(source):
    sizes = {ending: export(source, f"out.{ending}").stat().st_size
             for ending in ("html", "png", "svg")}
    assert sizes["html"] < 20e6 and sizes["png"] < 1e6 and sizes["svg"] < 5e6
    return "out.html"


def test_a_million_kernels(page):
    kernels = write_kernels("trace.json", 1_000_000)
    page.open(export_all("trace.json"))
    assert "--time" in page.text("#binned code")
    page.click("#gap-list button")
    page.click("#details button", "kernel_")
    name, start, length = kernels[7000]
    assert page.texts("#details h3")[0] == name and round(ns_of(page.facts()["Start"])) == start
    assert f"({length:,} ns)" in page.facts()["Length"]


def test_512_ranks_of_a_thousand_steps(page):
    page.open(export_all(write_ranks("job", 512, steps=1000)))
    assert page.text("#heat-choice b") == (
        "rank 11, GPU 0 of node11 (the straggler), steps 500 to 509")
    page.click("#heat-choice button")
    assert page.facts()["On"] == "rank 11, GPU 0 of node11, queue 7"
