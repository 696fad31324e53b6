"""Where things are, and how tests and benchmarks call the command."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
TENURE = BUILD / "bin" / "tenure"
PROGRAMS = BUILD / "programs"
CACHE = Path(os.environ["TENURE_CACHE"])
MINILM = CACHE / "models" / "minilm"
MIB = 1 << 20


def tenure(*arguments: object, timeout: float = 90, **options: Any) -> subprocess.CompletedProcess[str]:
    command = [str(word) for word in (TENURE, *arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)


def report(recording: Path) -> Any:
    result = tenure("report", recording, "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def output_of(example: str) -> str:
    """What a file in examples/ must print, where no page of the manual shows it."""
    return (ROOT / "examples" / example).with_suffix(".output.txt").read_text()


def line_of(source: Path, marker: str) -> int:
    """The number of the one line of `source` that ends in `marker`."""
    (number,) = (n for n, line in enumerate(source.read_text().splitlines(), 1) if line.endswith(marker))
    return number
