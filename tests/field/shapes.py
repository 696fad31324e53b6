"""Scores the verdict on the shapes of tests/programs/shapes.c."""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from support import PROGRAMS
from watching import watch

SHAPES = PROGRAMS / "shapes"
ALARMS = ("leak", "growing")
AT_ONCE = 8


def truths() -> dict[str, bool]:
    """Whether each shape is a fault."""
    lines = subprocess.check_output([SHAPES], text=True).splitlines()
    return {name: truth == "fault" for name, truth in map(str.split, lines)}


def reports(names: list[str], folder: Path) -> dict[str, Any]:
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return dict(zip(names, pool.map(lambda name: watch(folder / name, SHAPES, name).report, names), strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev field shapes", description=__doc__)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the recordings in DIR")
    options = parser.parse_args()
    faults, status = truths(), 0
    for run in range(options.runs):
        with tempfile.TemporaryDirectory() as scratch:
            found = reports(list(faults), (options.keep or Path(scratch)) / str(run))
        wrong = {name: one["verdict"] for name, one in found.items() if (one["verdict"] in ALARMS) != faults[name]}
        missed, all_faults = sum(faults[name] for name in wrong), sum(faults.values())
        accused, all_healthy = len(wrong) - missed, len(faults) - all_faults
        print(f"found {all_faults - missed}/{all_faults}, accused {accused}/{all_healthy}", wrong or "", flush=True)
        status |= bool(wrong)
    return status


if __name__ == "__main__":
    sys.exit(main())
