"""Reads a pair's truth from its source, and holds tenure's JSON reports against it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TOLERANCE = 0.2
MOST_FINDINGS = 2
ACCUSATIONS = {"leak", "held-after-close", "duplicate-model", "double-release", "release-in-use", "out-of-memory"}
COLUMNS = ("found", "line", "holder", "bytes", "few", "calm")


@dataclass(frozen=True)
class Truth:
    file: str
    line: int  # marked GUILTY: where the memory is made
    caller: int | None  # marked CALLER, where that line also serves an innocent caller
    kinds: list[str]
    holders: list[str]  # each a state, and for `held` a name on the path
    least_bytes: int
    most_bytes: int


def header(source: Path) -> dict[str, str]:
    """The source's comment lines of the form `key: value`."""
    return dict(re.findall(r"(?m)^(?://|#) ([a-z]+): (.+)$", source.read_text()))


def marked(source: Path, marker: str) -> list[int]:
    return [number for number, line in enumerate(source.read_text().splitlines(), 1) if line.endswith(f" {marker}")]


def size(text: str) -> int:
    """Reads the likes of `240 x 1.5M`."""
    parts = re.fullmatch(r"(?:(\d+) x )?([\d.]+)([KM])", text)
    if not parts:
        raise ValueError(f"'{text}' is not a size like 240 x 1.5M")
    return round(int(parts[1] or 1) * float(parts[2]) * (1 << 10 if parts[3] == "K" else 1 << 20))


def read_truth(source: Path) -> Truth:
    fields, guilty, callers = header(source), marked(source, "GUILTY"), marked(source, "CALLER")
    if len(guilty) != 1 or len(callers) > 1:
        raise ValueError(f"{source} must mark one line GUILTY, and at most one CALLER")
    sizes = [size(text) for text in fields["bytes"].split(" to ")]
    kinds, holders = fields["kind"].split(" or "), fields["holder"].split(" or ")
    return Truth(source.name, guilty[0], callers[0] if callers else None, kinds, holders, sizes[0], sizes[-1])


def names_the_line(truth: Truth, finding: Any) -> bool:
    def is_at(frame: Any, line: int) -> bool:
        return bool(frame) and Path(frame["file"]).name == truth.file and frame["line"] == line

    caller = truth.caller
    return is_at(finding["site"], truth.line) and (caller is None or any(is_at(f, caller) for f in finding["stack"]))


def names_the_holder(truth: Truth, finding: Any) -> bool:
    """Only the holder of the most bytes counts, so a list of guesses does not."""
    if not finding.get("holders"):
        return False
    largest = max(finding["holders"], key=lambda holder: holder["live_bytes"])
    names = {word for step in largest.get("path", []) for word in re.findall(r"\w+", step["name"])}
    return any(state == largest["state"] and set(wanted) <= names for state, *wanted in map(str.split, truth.holders))


def culprit(truth: Truth, report: Any) -> Any:
    """The finding that is judged: the largest of a true kind, at the true line if any is. None if there is none."""
    findings = [f for f in report["findings"] if f["kind"] in truth.kinds]
    return max(findings, key=lambda f: (names_the_line(truth, f), f["live_bytes"]), default=None)


def is_calm(report: Any) -> bool:
    return report["verdict"] in ("steady", "retained") and not any(f["kind"] in ACCUSATIONS for f in report["findings"])


def score(truth: Truth, faulty: Any, healthy: Any) -> dict[str, bool]:
    finding = culprit(truth, faulty)
    if finding is None:
        return dict.fromkeys(COLUMNS, False) | {"calm": is_calm(healthy)}
    return {
        "found": True,
        "line": names_the_line(truth, finding),
        "holder": names_the_holder(truth, finding),
        "bytes": truth.least_bytes * (1 - TOLERANCE) <= finding["live_bytes"] <= truth.most_bytes * (1 + TOLERANCE),
        "few": len(faulty["findings"]) <= MOST_FINDINGS,
        "calm": is_calm(healthy),
    }
