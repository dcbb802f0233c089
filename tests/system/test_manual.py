"""The commands of the README and of getting started work, and the manual's links lead somewhere."""
import os
import re

import pytest
from harness import TOP, needs_perf, run
from manual import BUNDLE_COMMANDS, command_blocks

PAGES = [TOP / "README.md", *sorted((TOP / "Documentation").glob("*.md"))]
# These need a guest or a new root, and stand word for word in the tests that have one.
ELSEWHERE = {
    *(TOP / "tests/slow/in-systemd-guest").read_text().splitlines(), "make deb", "make demo",
    "make test", *BUNDLE_COMMANDS.splitlines()}


@needs_perf
@pytest.mark.parametrize("page", ["README.md", "Documentation/getting-started.md"])
def test_each_command_runs(page):
    lines = "".join(command_blocks(page)).splitlines()
    here = [
        line for line in lines
        if "# needs hardware" not in line and line.split("#")[0].strip() not in ELSEWHERE]
    assert len(here) >= 3
    for line in here:
        assert line.startswith(("perf ", "sudo perf weave ")), "this must not run on the host"
        run("bash", "-c", line.removeprefix("sudo "))
    assert os.path.getsize("run.html") > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
        assert anchor in [
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
