"""libweave and the adapters' Sender, under TSan."""
from harness import PROGRAMS, by_name, report, weave_record


def test_threads_do_not_race():
    # TSan needs the addresses that newer kernels' wider randomisation may take.
    done = weave_record("--transport", "side", "--call-graph", "none", "setarch", "-R",
                        PROGRAMS / "weave-threads", 2000)
    assert "ThreadSanitizer" not in done.stderr
    result = report()
    assert result["kernels"][0]["count"] == by_name(result["counters"])["counter"]["total"] == 8000
