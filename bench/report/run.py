"""What it costs to report a week of a large service. docs/contributing/benchmarks.md#reports has the method."""

import argparse
import functools
import os
import random
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from made_recordings import MIB, Frame, Recording, Series, figure
from scraping import scrape
from support import TENURE, report

WEEK = 7 * 86400
FILE_LIMIT = 11 * MIB
DEPTH = 16
ROUNDS = 3
# As many samples as the writer keeps of 10,000 sites that all change in each.
SAMPLES = FILE_LIMIT // 10_000 // 6


@dataclass
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int
    output_bytes: int


def site(number: int, leaking: bool) -> Series:
    chance = random.Random(number)
    size, usual = chance.randrange(1, 64) << 10, chance.randrange(10, 100)
    callers: list[Frame] = [
        (f"layer{level}_call{(caller := number % 2 ** (level // 2))}", f"/srv/app/layer{level}.py", caller + 1)
        for level in range(DEPTH - 1, 0, -1)
    ]

    def at(seconds: float) -> tuple[int, int]:
        count = usual + (int(seconds / 60) if leaking else chance.randrange(5))
        return count, count * size

    return Series("OrtValue", at, [(f"handler{number}", f"/srv/app/module{number // 50}.py", number), *callers])


def define(numbers: range, leak_every: int) -> Recording:
    made = Recording(pid=1 + numbers.start).add(*(site(number, number % leak_every == 0) for number in numbers))
    return made.add(figure("resident", lambda _: 1 << 40))


@functools.cache
def week_of(sites: int, leak_every: int, samples: int, changes: int) -> bytearray:
    """Each sample changes the next `changes` sites."""
    made = define(range(sites), leak_every)
    made.data.clear()
    made.sample(0)
    for step in range(1, samples + 1):
        first = step * changes % sites
        made.sample(WEEK * step / samples, range(first, min(first + changes, sites)))
    return made.data


def write(folder: Path, numbers: range, leak_every: int, samples: int, changes: int) -> Path:
    made = define(numbers, leak_every)
    made.data += week_of(len(numbers), leak_every, samples, changes)
    return made.save(folder)


def measure(recording: Path, output_format: str) -> Cost:
    """The best of each figure. GNU time starts the command, since a child's peak begins at its parent's size."""
    output, figures = recording.with_suffix(".out"), recording.with_suffix(".time")
    command = [TENURE, "report", recording, "--format", output_format, "-o", output]
    rounds = []
    for _ in range(ROUNDS):
        process = subprocess.Popen(["/usr/bin/time", "-f", "%e %M", "-o", str(figures), *map(str, command)])
        _, process.returncode, usage = os.wait4(process.pid, 0)
        assert process.returncode == 0
        wall, peak = figures.read_text().split()
        rounds.append((float(wall), usage.ru_utime + usage.ru_stime, int(peak) << 10))
    walls, cpus, peaks = zip(*rounds, strict=True)
    return Cost(min(walls), min(cpus), min(peaks), output.stat().st_size)


def show(label: str, recording: Path, output_format: str = "html") -> Cost:
    cost = measure(recording, output_format)
    size = sum(file.stat().st_size for file in recording.iterdir())
    print(
        f"{label:32} {size / MIB:5.1f} MiB as {output_format:10} {cost.wall_seconds:5.2f} s wall"
        f" {cost.cpu_seconds:5.2f} s CPU {cost.peak_bytes / MIB:5.0f} MiB {cost.output_bytes / 1e6:6.2f} MB out",
        flush=True,
    )
    return cost


def judge(label: str, value: float, limit: float) -> bool:
    print(f"{label:52} {value:7.2f}  target {limit:g}: {'met' if value <= limit else 'MISSED'}")
    return value <= limit


def serving(folder: Path) -> bool:
    busy = write(folder / "served", range(10_000), 100, SAMPLES, 10_000)
    slowest = []
    for clients in (0, 20):
        seen = scrape(busy, clients)
        slowest.append(max(seen.waits))
        print(
            f"/metrics beside {clients:2} clients of the page: median {1000 * statistics.median(seen.waits):6.1f} ms,"
            f" slowest {slowest[-1]:5.2f} s of {len(seen.waits)}; {seen.pages} pages"
        )
    return judge("Slowest /metrics, with 20 clients / with none", slowest[1] / slowest[0], 1.5)


def reporting(folder: Path) -> bool:
    busy = write(folder / "busy", range(10_000), 100, SAMPLES, 10_000)
    assert len(report(busy)["findings"]) == 100
    for first in range(0, 100_000, 10_000):
        fleet = write(folder / "fleet", range(first, first + 10_000), 100, SAMPLES, 10_000)
    small = show("1,000 sites", write(folder / "small", range(1000), 100, SAMPLES, 1000))
    costs = [
        show("10,000 sites", busy),
        *(show("10,000 sites", busy, other) for other in ("text", "json", "pprof", "prometheus")),
        show("10,000 sites, all leaking", write(folder / "leaking", range(10_000), 1, SAMPLES, 10_000)),
        show("10,000 sites, 604,800 samples", write(folder / "quiet", range(10_000), 100, WEEK, 1)),
    ]
    large = show("100,000 sites in 10 processes", fleet)
    results = [
        judge("Slowest at 10,000 sites, wall seconds", max(cost.wall_seconds for cost in costs), 2),
        judge("Largest at 10,000 sites, MiB", max(cost.peak_bytes for cost in costs) / MIB, 300),
        judge("Largest page, MB", max(cost.output_bytes for cost in (costs[0], *costs[-2:], large)) / 1e6, 5),
    ]
    for label, less, more in (("10,000 / 1,000", small, costs[0]), ("100,000 / 10,000", costs[0], large)):
        results.append(judge(f"{label} sites, CPU time", more.cpu_seconds / less.cpu_seconds, 12))
        results.append(judge(f"{label} sites, memory", more.peak_bytes / less.peak_bytes, 12))
    return all(results)


if __name__ == "__main__":
    parts = {"report": reporting, "serve": serving}
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as scratch:
        met = [part(Path(scratch)) for name, part in parts.items() if only in (None, name)]
    sys.exit(0 if all(met) else 1)
