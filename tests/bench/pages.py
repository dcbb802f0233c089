"""How large the page and the pictures of large jobs are, and how soon Chromium shows the page."""
import os
import statistics
import sys
import tempfile

from common import ROUNDS, TOP, WEAVE, output, show

sys.path.append(str(TOP / "tests" / "support"))
from browser import browser  # noqa: E402
from large_jobs import write_kernels, write_ranks  # noqa: E402
from page import Page  # noqa: E402


def seconds_to_use(page, path):
    """From the start of loading until the first frames are drawn."""
    def once():
        seconds = page.open(path).value("performance.now()") / 1000
        assert "queue 7" in page.texts(".lane")
        return seconds

    return statistics.median(once() for _ in range(ROUNDS))


def main(page):
    write_kernels("small.json", 10_000)
    write_kernels("kernels.json", 1_000_000)
    output(WEAVE, "export", "-i", "small.json", "-o", "small.html")
    for label, source in (("1,000,000 kernels", "kernels.json"),
                          ("512 ranks of 2,000 kernels", write_ranks("ranks", 512, steps=1000))):
        for ending, limit in (("png", 1), ("svg", 5), ("html", 20)):
            output(WEAVE, "export", "-i", source, "-o", f"out.{ending}")
            megabytes = os.path.getsize(f"out.{ending}") / 1e6
            show(f"{label}: the .{ending}", f"{megabytes:.1f} MB", f"under {limit}",
                 megabytes < limit)
        large, small = (seconds_to_use(page, path) for path in ("out.html", "small.html"))
        show(f"{label}: loading, to that of 10,000", f"{large:.2f} / {small:.2f} s = "
             f"{large / small:.1f}", "under 3 s", large < 3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.mkdir("profile")
        with browser(os.path.abspath("profile")) as chromium:
            main(Page(chromium))
