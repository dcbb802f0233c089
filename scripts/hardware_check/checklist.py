"""Runs the programs of hardware-check, keeps its verdicts, and writes its archive."""
from __future__ import annotations

import json
import os
import platform
import shlex
import shutil
import signal
import subprocess
import tarfile
import time
import traceback
from collections import Counter
from pathlib import Path
from typing import Any, Callable, Mapping

TOP = Path(__file__).resolve().parents[2]
# The bundle is laid out like a checkout's build folder.
BUILD = TOP if (TOP / "bin").is_dir() else TOP / "build"
BIN = BUILD / "bin"
PERF_WEAVE = BIN / "perf-weave"
COMMAND_SECONDS = 90
# No command starts after this, so that with the one that is running, all ends in five minutes.
ALL_SECONDS = 200


class CommandFailed(Exception):
    """It ends one check, and the others go on."""


def by_name(rows: Any) -> dict[str, Any]:
    return {row["name"]: row for row in rows}


def counts_of(rows: Any) -> dict[str, int]:
    return {row["name"]: row["count"] for row in rows}


def numbers_in(output: str) -> dict[str, float]:
    """The lines of the form "NAME_ns NUMBER" that the check's programs print."""
    lines = (line.split() for line in output.splitlines())
    return {words[0]: float(words[1]) for words in lines
            if len(words) == 2 and words[0].endswith("_ns")}


class Checklist:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.verdicts: Counter[str] = Counter()
        self.started_at = time.monotonic()

    def append(self, file: str, text: str) -> None:
        with open(self.folder / file, "a") as out:
            print(text, file=out)

    def say(self, text: str) -> None:
        print(text, flush=True)
        self.append("results.txt", text)

    def note(self, verdict: str, what: str, seen: object) -> None:
        self.verdicts[verdict] += 1
        self.say(f"  {verdict:<4} {what}: {seen}")

    def check(self, what: str, holds: bool, seen: object) -> None:
        self.note("ok" if holds else "FAIL", what, seen)

    def equal(self, what: str, seen: object, expected: object) -> None:
        self.check(what, seen == expected,
                   seen if seen == expected else f"{seen}, and not {expected}")

    def skip(self, what: str, why: str) -> None:
        self.note("skip", what, why)

    def attempt(self, check: Callable[[Checklist], None]) -> None:
        try:
            check(self)
        except Exception as error:  # Whatever goes wrong, the user must get the archive.
            reason = error if isinstance(error, CommandFailed) else repr(error)
            self.append("commands.txt", traceback.format_exc())
            self.check(check.__name__.replace("_", " "), False, reason)

    def run(self, *command: object, status: int | None = 0,
            env: Mapping[str, str] | None = None) -> str:
        """Returns the command's output. A `status` of None accepts any."""
        words = [str(word) for word in command]
        if time.monotonic() - self.started_at > ALL_SECONDS:
            raise CommandFailed("the earlier checks have used up the time")
        if shutil.which(words[0]) is None:
            raise CommandFailed(f"{words[0]} is missing; run make where its headers are installed")
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                              errors="replace", env={**os.environ, **(env or {})},
                              start_new_session=True) as process:
            try:
                output, errors = process.communicate(timeout=COMMAND_SECONDS)
            except (subprocess.TimeoutExpired, KeyboardInterrupt) as interruption:
                os.killpg(process.pid, signal.SIGKILL)
                if isinstance(interruption, KeyboardInterrupt):
                    raise
                output, errors = process.communicate()
                errors += f"\nit did not end within {COMMAND_SECONDS} s"
        self.append("commands.txt", f"$ {shlex.join(words)}\n{output}{errors}")
        if status is not None and process.returncode != status:
            raise CommandFailed(f"{words[0]} ended with {process.returncode}: {errors[-600:]}")
        return output

    def record(self, name: str, *command: object, status: int = 0,
               env: Mapping[str, str] | None = None) -> str:
        """Records with the default settings. Names that start with "." stay out of the archive."""
        return self.run(PERF_WEAVE, "record", "-o", self.folder / f"{name}.data", "--", *command,
                        status=status, env=env)

    def report(self, name: str, *options: object) -> Any:
        """Fails with the adapter's reason if it could not trace."""
        report = json.loads(
            self.run(PERF_WEAVE, "report", "--json", "-i", self.folder / f"{name}.data", *options))
        for absent in report["absent"]:
            if absent["stream"] == "GPU tracing" and not report["kernels"]:
                raise CommandFailed(absent["cause"])
        return report

    def check_whole(self, report: Any) -> None:
        """What holds for any recording."""
        self.equal("failures of tracing",
                   [row["cause"] for row in report["absent"] if row["stream"] == "GPU tracing"], [])
        self.equal("kernels without a launch", report["uncorrelated"], 0)
        self.equal("kernels that start before their launch", report["started_before_launch"], 0)
        self.equal("losses", report["losses"], [])

    def describe_machine(self) -> None:
        self.say(f"{self.run(PERF_WEAVE, '--version').strip()} on {platform.platform()}")
        self.run(PERF_WEAVE, "doctor", status=None)
        for command in (["nvidia-smi"], ["nvidia-smi", "-q", "-d", "CLOCK"], ["rocm-smi"]):
            if shutil.which(command[0]) is not None:
                self.run(*command, status=None)

    def finish(self, archive: Path) -> int:
        """Returns the exit status."""
        passed, failed, skipped = (self.verdicts[name] for name in ("ok", "FAIL", "skip"))
        verdict = "All checks passed" if passed else "Nothing could be checked"
        self.say(f"{'Some checks failed' if failed else verdict}: {passed} passed, {failed} failed "
                 f"and {skipped} skipped, in {time.monotonic() - self.started_at:.0f} s")
        with tarfile.open(archive, "w:gz", compresslevel=3) as tar:
            for path in sorted(self.folder.glob("[!.]*")):
                tar.add(path, f"hardware-check/{path.name}")
        print(f"Wrote {archive}. It has the results and the recordings, which name this host.")
        return 1 if failed else 0
