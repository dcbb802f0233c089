"""Adds up a folder of JUnit files, and exits 1 if anything failed."""
import sys
from pathlib import Path
from xml.etree import ElementTree

folder = Path(sys.argv[1])
passed = skipped = 0
failures = {}
for path in folder.glob("*.xml"):
    for case in ElementTree.parse(path).iter("testcase"):
        if case.find("failure") is not None or case.find("error") is not None:
            failures[path.stem] = failures.get(path.stem, 0) + 1
        elif case.find("skipped") is not None:
            skipped += 1
        else:
            passed += 1
for path in folder.glob("*.broken"):
    failures.setdefault(path.stem, 1)

print(f"{passed} passed, {sum(failures.values())} failed, {skipped} skipped")
sys.exit(1 if failures else 0)
