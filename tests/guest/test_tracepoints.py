"""Released fields keep their names, types and places."""
import re
from pathlib import Path

import pytest
from harness import TOP

EVENTS = Path("/sys/kernel/tracing/events")


def fields():
    for path in sorted([*EVENTS.glob("amdgpu_pmu/*/format"), *EVENTS.glob("weave/*/format")]):
        for field, offset in re.findall(r"field:(.*?);\s*offset:(\d+)", path.read_text()):
            if "common_" not in field:
                yield f"{path.parts[-3]}:{path.parts[-2]} {offset} {field}"


@pytest.mark.kernel_dependent
def test_released_fields_are_unchanged():
    released = (TOP / "tests" / "fixtures" / "tracepoints.txt").read_text().splitlines()
    assert len(released) > 150 and set(released) <= set(fields())


if __name__ == "__main__":
    print(*fields(), sep="\n")
