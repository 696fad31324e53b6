"""Adds up the JUnit files in a folder. Usage: count_tests.py FOLDER [FAILED_STEP...]"""

import os
import sys
from pathlib import Path
from xml.etree import ElementTree


def main(folder: Path, failed_steps: list[str]) -> int:
    passed = failed = skipped = 0
    for results in sorted(folder.glob("*.xml")):
        for case in ElementTree.parse(results).iter("testcase"):
            name = f"{results.stem}: {case.get('name')}"
            was_skipped = case.find("skipped") is not None
            if case.find("failure") is not None or case.find("error") is not None:
                print(f"FAILED {name}")
                failed += 1
            elif was_skipped and os.environ.get("CI") and "gpu" not in name.lower():
                print(f"FAILED {name} was skipped, and in CI only the GPU suite may be")
                failed += 1
            elif was_skipped:
                print(f"skipped {name}")
                skipped += 1
            else:
                passed += 1
    if failed_steps:
        print(f"These steps failed: {', '.join(failed_steps)}")
    print(f"{passed} passed, {failed or len(failed_steps)} failed, {skipped} skipped")
    return 1 if failed or failed_steps or not passed else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
