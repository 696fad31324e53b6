"""How long `tenure run` holds a program up at the worst, and whether its account is true meanwhile."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from paired import cpu_seconds, show_ratios
from support import PROGRAMS, TENURE, report

MOST_EXTRA_MS = 2
MOST_ERROR = 0.05


def serve(*command: object) -> Any:
    return json.loads(subprocess.run([str(word) for word in command], capture_output=True, check=True).stdout)


def show(label: str, figures: str, is_met: bool) -> bool:
    print(f"{label:32}{figures}: {'met' if is_met else 'MISSED'}")
    return is_met


def compare(scenario: str, rounds: int, seconds: int, scratch: Path) -> bool:
    command = [PROGRAMS / "stalled_service", scenario, seconds]
    bare, watched, errors = [], [], []
    for _ in range(rounds):
        recording = Path(tempfile.mkdtemp(dir=scratch))
        bare.append(serve(*command))
        watched.append(serve(TENURE, "run", "-o", recording, "--", *command))
        parts = report(recording)["processes"][0]["parts"]
        errors += [abs(parts[name] / truth - 1) for name, truth in watched[-1]["parts"].items()]
    results = []
    for what in ("malloc", "request"):
        before, after = ([run[what] for run in runs] for runs in (bare, watched))
        figures = f"{median(after):.2f} ms (worst {max(after):.2f}), bare {median(before):.2f} ({max(before):.2f})"
        results.append(show(f"{scenario}: slowest {what}", figures, median(after) - median(before) <= MOST_EXTRA_MS))
    results.append(show(f"{scenario}: account", f"off by at most {max(errors):.1%}", max(errors) <= MOST_ERROR))
    return all(results)


def compare_sanitized(rounds: int, scratch: Path) -> None:
    # GCC 12's ThreadSanitizer cannot start where addresses are as random as recent kernels make them.
    command = ["setarch", "--addr-no-randomize", PROGRAMS / "sanitized_loop", 4_000_000, 8, 0]
    pairs = [
        cpu_seconds(command, [TENURE, "run", "-o", tempfile.mkdtemp(dir=scratch), "--", *command])
        for _ in range(rounds)
    ]
    show_ratios("ThreadSanitizer build, CPU time", pairs, 1.15)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=15)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = [compare(name, options.rounds, options.seconds, Path(folder)) for name in ("fragmented", "mapped")]
        compare_sanitized(options.rounds, Path(folder))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
