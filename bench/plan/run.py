"""Packing: sizes and wall times of `tenure plan`, against the peers' results that come with the problems."""

import argparse
import bisect
import csv
import io
import os
import random
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from support import tenure

HARD_CAPACITY = 1 << 20
HARD_SECONDS = 4
LARGEST_SECONDS = 2
Row = dict[str, str]


@dataclass
class Run:
    size: int
    seconds: float


def rows_of(text: str) -> list[Row]:
    return list(csv.DictReader(io.StringIO(text)))


def checked_size(rows: list[Row]) -> int:
    """The size of a placement, by a check that shares nothing with the command's own."""
    events = [
        (int(row[edge]), edge == "lower", int(row["offset"]), int(row["size"]))
        for row in rows
        for edge in ("lower", "upper")
    ]
    live: list[tuple[int, int]] = []
    for when, starts, offset, size in sorted(event for event in events if event[3]):
        index = bisect.bisect_left(live, (offset, offset + size))
        if not starts:
            del live[index]
            continue
        if any(begin < offset + size and offset < end for begin, end in live[max(index - 1, 0) : index + 1]):
            sys.exit(f"two buffers overlap at time {when}")
        live.insert(index, (offset, offset + size))
    return max(offset + size for _, _, offset, size in events)


def plan(rows: list[Row], *options: object) -> Run:
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
        file.flush()
        start = time.perf_counter()
        result = tenure("plan", file.name, "--format", "csv", *options)
        seconds = time.perf_counter() - start
    placed = rows_of(result.stdout)
    if len(placed) != len(rows):
        sys.exit(result.stderr)
    return Run(checked_size(placed), seconds)


def verdict(met: bool, text: str) -> bool:
    print(f"{text}  {'met' if met else 'MISSED'}")
    return met


def graph(rows: list[Row], peers: Row) -> bool:
    run = plan(rows)
    bound = int(peers["lower_bound"])
    ggml = f", {run.size / int(peers['ggml_alloc']):.3f} of ggml" if peers["ggml_alloc"] else ""
    return verdict(
        run.size == bound, f"{run.seconds:.3f} s, {run.size / bound:.4f} of the lower bound (target 1){ggml}"
    )


def hard(rows: list[Row], peers: Row) -> bool:
    end = max(int(row["upper"]) for row in rows)
    backwards = [row | {"lower": str(end - int(row["upper"])), "upper": str(end - int(row["lower"]))} for row in rows]
    forms = (rows, random.Random(1).sample(rows, len(rows)), backwards)
    runs = [plan(form, "--capacity", HARD_CAPACITY, "--time-limit", HARD_SECONDS) for form in forms]
    times = " / ".join(f"{run.seconds:.3f}" for run in runs)
    return verdict(
        all(run.size <= HARD_CAPACITY and run.seconds <= HARD_SECONDS for run in runs),
        f"{times} s as given / shuffled / reversed (target {HARD_SECONDS}; "
        f"minimalloc's recorded {peers['minimalloc_cpu_s']})",
    )


def large(rows: list[Row], peers: Row) -> bool:
    run = plan(rows)
    best = min(int(peers[peer]) for peer in ("greedy_by_size", "idealloc") if peers[peer])
    return verdict(
        run.size <= best and run.seconds <= LARGEST_SECONDS,
        f"{run.seconds:.3f} s (target {LARGEST_SECONDS}), {run.size / best:.4f} of the best heuristic (target 1), "
        f"{run.size / int(peers['lower_bound']):.4f} of the lower bound",
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(os.environ["TENURE_BENCH_DATA"]) / "packing")
    folder: Path = parser.parse_args().folder
    if not (folder / "baselines.csv").exists():
        print(f"skipped: {folder} has no baselines.csv; see docs/contributing/benchmarks.md#packing")
        return 0
    judges = {"graphs": graph, "hard": hard, "large": large}
    results = []
    for peers in rows_of((folder / "baselines.csv").read_text()):
        print(f"{peers['file']:50}", end="", flush=True)
        results.append(judges[peers["file"].split("/")[0]](rows_of((folder / peers["file"]).read_text()), peers))
    print(f"{sum(results)} of {len(results)} targets met")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
