"""Scoped buffers and leases against shared_ptr. Arguments go to Google Benchmark."""

import json
import subprocess
import sys

from support import PROGRAMS

# What is measured, its benchmark, the one that it is divided by, and the highest ratio that meets the target.
COMPARISONS: list[tuple[str, str, str, float | None]] = [
    *(
        (
            f"allocate and close {size} B / shared_ptr over aligned_alloc",
            f"scoped_allocate/{size}/threads:1",
            f"shared_allocate/{size}/threads:1",
            2.0,
        )
        for size in (64, 4096, 65536)
    ),
    ("the same for 4096 B, two scopes deep", "nested_allocate/4096/threads:1", "shared_allocate/4096/threads:1", 2.0),
    ("lease and release / shared_ptr copy", "lease/threads:1", "shared_copy/threads:1", 2.0),
    (
        "allocate, sibling scopes: 2 threads / 1",
        "nested_allocate/4096/threads:2",
        "nested_allocate/4096/threads:1",
        1.2,
    ),
    ("lease, sibling scopes: 2 threads / 1", "lease/threads:2", "lease/threads:1", 1.2),
    (
        "allocate, one scope: 2 threads / 1",
        "one_scope_allocate/4096/threads:2",
        "one_scope_allocate/4096/threads:1",
        None,
    ),
    *(
        (
            f"close a {shape}, each link: {size:,} links / {size // 10:,}",
            f"close_{shape}/iterations:{size}/repeats:3",
            f"close_{shape}/iterations:{size // 10}/repeats:3",
            None,
        )
        for shape, size in (("chain", 1_000_000), ("tree", 10_000))
    ),
]


def main() -> int:
    options = ["format=json", "min_time=0.1", "repetitions=9", "enable_random_interleaving=true"]
    command = [str(PROGRAMS / "bench-lifetime"), *(f"--benchmark_{option}" for option in options), *sys.argv[1:]]
    results = json.loads(subprocess.check_output(command))["benchmarks"]
    nanoseconds = {row["run_name"]: row["cpu_time"] for row in results if row.get("aggregate_name") == "median"}
    missed = False
    for title, ours, peer, target in COMPARISONS:
        if ours not in nanoseconds or peer not in nanoseconds:
            continue
        ratio = nanoseconds[ours] / nanoseconds[peer]
        verdict = "" if target is None else f"target {target}x: {'met' if ratio <= target else 'MISSED'}"
        missed |= target is not None and ratio > target
        print(f"{title:62} {nanoseconds[ours]:6.1f} / {nanoseconds[peer]:5.1f} ns = {ratio:4.2f}x  {verdict}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
