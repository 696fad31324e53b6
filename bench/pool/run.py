"""Replays allocation traces, and blocks of set sizes, through the engines' path, tenure_malloc and their peers."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean, median

from support import BUILD, CACHE, MIB

LIBRARY = BUILD / "lib/libtenure.so"


def with_engine(environment: str, library: str) -> str:
    """An engine needs the newer C++ runtime that is beside it."""
    folder = CACHE / "conda" / environment / "lib"
    return f"{LIBRARY}:{folder}/libstdc++.so.6:{folder}/{library}"


PRELOADS = {
    "onnx": with_engine("onnxruntime", "libonnxruntime.so"),
    "torch": with_engine("torch", "libc10.so"),
    "tenure": str(LIBRARY),
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "mimalloc": str(CACHE / "conda/bench-pool/lib/libmimalloc.so"),
    "jemalloc": "libjemalloc.so.2",
    "glibc": "",
}
ENGINES = ["onnx", "torch"]
OURS = [*ENGINES, "tenure"]
# The others take seconds for each touched pass, and get one round.
TARGETED = [*OURS, "tcmalloc", "mimalloc"]
PATTERNS = ["one-thread", "two-threads", "handed-over"]
THREADS = PATTERNS[:2]

# For each allocator, a value for each trace or pattern.
Table = dict[str, list[float]]


def measure(allocator: str, mode: str, case: object) -> dict[str, float]:
    command = [str(BUILD / "bench/bench-pool"), allocator, mode, str(case)]
    result = subprocess.run(command, env=os.environ | {"LD_PRELOAD": PRELOADS[allocator]}, stdout=subprocess.PIPE)
    if result.returncode:
        sys.exit(2)
    figures: dict[str, float] = json.loads(result.stdout)
    return figures


def compare(allocators: list[str], mode: str, cases: list[str], rounds: int) -> dict[str, Table]:
    """Each allocator's best time and median size. They take turns, so that a busy moment hits them alike."""
    tables: dict[str, Table] = {}
    for case in cases:
        runs: dict[str, list[dict[str, float]]] = {name: [] for name in allocators}
        for name in allocators + TARGETED * (rounds - 1):
            runs[name].append(measure(name, mode, case))
        for name, results in runs.items():
            for figure in results[0]:
                values = [run[figure] for run in results]
                chosen = min(values) if figure == "ns" else median(values)
                tables.setdefault(figure, {}).setdefault(name, []).append(chosen)
    return tables


def show(title: str, cases: list[str], table: Table, unit: float = 1, mean: bool = True) -> None:
    print(f"\n{title:<32}" + "".join(f"{name:>10}" for name in table))
    for index, case in enumerate(cases):
        print(f"  {Path(case).stem:<30}" + "".join(f"{values[index] / unit:10.2f}" for values in table.values()))
    if mean:
        print(f"  {'geometric mean':<30}" + "".join(f"{geometric_mean(row) / unit:10.2f}" for row in table.values()))


def ratio(table: Table, name: str, peer: str) -> float:
    return geometric_mean(table[name]) / geometric_mean(table[peer])


def replay(traces: list[str], allocators: list[str], rounds: int) -> list[tuple[str, float, float]]:
    timed = compare(allocators, "timed", traces, rounds)
    show("ns per pair", traces, timed["ns"])
    touched = compare(allocators, "touched", traces, rounds)
    show("µs per pair, touched", traces, touched["ns"], 1000)
    show("peak resident / peak live", traces, touched["peak"])
    show("MiB left after a trim", traces, touched["left"], MIB, mean=False)
    results = []
    for name in OURS:
        pace = 0.8 if name in ENGINES else 0.7
        results += [
            (f"{name}: time per pair / tcmalloc's", ratio(timed["ns"], name, "tcmalloc"), pace),
            (f"{name}: touched / mimalloc's", ratio(touched["ns"], name, "mimalloc"), 1.1),
            (f"{name}: peak resident / peak live", geometric_mean(touched["peak"][name]), 1.07),
            (f"{name}: most MiB left after a trim", max(touched["left"][name]) / MIB, 2),
        ]
    return results


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench pool", description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path, help="files or folders (default: $TENURE_BENCH_DATA/traces)")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
    parser.add_argument("--quick", action="store_true", help="leave out the peers that no target names")
    options = parser.parse_args()
    default = Path(os.environ.get("TENURE_BENCH_DATA", "")) / "traces"
    paths = options.traces or ([default] if default.is_dir() else [])
    traces = [str(file) for path in paths for file in (sorted(path.glob("*.trace")) if path.is_dir() else [path])]
    allocators = TARGETED if options.quick else list(PRELOADS)

    results = replay(traces, allocators, options.rounds) if traces else []
    if not traces:
        print("No trace was found or named, so only blocks of set sizes are measured.")
    small = compare(allocators, "small", PATTERNS, options.rounds)["ns"]
    show("ns per pair, 64 B to 4 KiB", PATTERNS, small, mean=False)
    for pattern, ours, theirs in zip(PATTERNS, small["tenure"], small["tcmalloc"], strict=True):
        results.append((f"tenure: small, {pattern} / tcmalloc's", ours / theirs, 1.2))
    large = compare(allocators, "large", THREADS, options.rounds)["ns"]
    show("ns per pair, 64 KiB", THREADS, large, mean=False)
    results += [(f"{name}: 64 KiB, two threads / one", large[name][1] / large[name][0], 1.15) for name in OURS]
    print()
    for title, value, target in results:
        print(f"{title:<44}{value:6.3f}   target {target:<5}{'met' if value <= target else 'MISSED'}")
    return 0 if all(value <= target for _, value, target in results) else 1


if __name__ == "__main__":
    sys.exit(main())
