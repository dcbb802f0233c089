"""The Debian packages, on a machine that boots with systemd."""
import shutil
from pathlib import Path

from harness import TOP, needs_perf, run

VM = TOP / "tests" / "vm"


@needs_perf
def test_packages_install_work_and_purge():
    run("make", "-C", TOP, "deb")
    shutil.copytree(TOP / "build" / "deb", "build/deb")
    shutil.copy(Path(__file__).with_name("in-systemd-guest"), ".")
    # The guest has no network, so its root gets the libraries first.
    root = Path(run(VM / "kernel", "systemd").stdout.strip()) / "root"
    depends = run("dpkg-deb", "-f", *Path("build/deb").glob("perf-weave_*.deb"), "Depends").stdout
    run(VM / "in-root", root, "apt-get", "-qq", "satisfy", depends.strip(), "fonts-dejavu-core")
    (root / "etc/apt/apt.conf.d/90yes").write_text('APT::Get::Assume-Yes "true";\n')
    done = run(VM / "run", "--kernel", "systemd", "--", "./in-systemd-guest", timeout=3000)
    assert "came and went cleanly" in done.stdout
