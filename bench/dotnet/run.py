"""Buffers in C# against NativeMemory, on each .NET runtime."""

import json
import subprocess
import sys
from pathlib import Path

import dotnet_support as dotnet

# What is measured, its subject in Benchmark.cs, and the highest ratio that meets the target.
COMPARISONS: list[tuple[str, str, float | None]] = [
    ("allocate and dispose 4 KiB, sites off", "sites off", 3.0),
    ("the same, sites on", "sites on", 3.0),
    ("the same, with a name", "named", None),
    ("the same, in the process scope (a finalizer)", "process", None),
    ("WithSpan", "span", None),
]
MOST_SITE_NANOSECONDS = 5000


def verdict(value: float, target: float | None, unit: str) -> str:
    return "" if target is None else f"target {target}{unit}: {'met' if value <= target else 'MISSED'}"


def compare(times: dict[str, float]) -> list[str]:
    lines = []
    for title, subject, target in COMPARISONS:
        ours, peer = times[subject], times["aligned"]
        ratio = ours / peer
        figures = f"{ours:6.1f} / {peer:5.1f} ns = {ratio:4.2f}x"
        lines.append(f"{title:46} {figures}  {verdict(ratio, target, 'x')}")
    cost = times["sites on"] - times["sites off"]
    return [*lines, f"{'capturing a site':46} {cost:6.1f} ns{'':18}{verdict(cost, MOST_SITE_NANOSECONDS, ' ns')}"]


def main() -> int:
    assembly = dotnet.build(Path(__file__).with_name("Benchmark.csproj"))
    missed = False
    for runtime in (dotnet.OLDEST, dotnet.NEWEST):
        lines = compare(json.loads(subprocess.check_output(dotnet.command(assembly, runtime=runtime))))
        print(f".NET {runtime}, against NativeMemory.AlignedAlloc and AlignedFree:", *lines, sep="\n  ")
        missed |= any("MISSED" in line for line in lines)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
