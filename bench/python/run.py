"""Allocating and closing from Python, against numpy.empty."""

import statistics
import sys
import time
import timeit

import numpy
from support import BUILD

ROUNDS = 21
PEER = "empty(4096, uint8)"
SITE_TARGET_NANOSECONDS = 5000
# A statement, and the highest ratio to the peer that meets the target.
STATEMENTS: list[tuple[str, float | None]] = [
    ("scope.allocate(4096).close()", 2),
    ("scope.allocate(4096, name='a').close()", 2),
    ("with scope.allocate(4096): pass", None),
    ("in_a_new_frame()", None),
    ("scope.allocate(4096, zeroed=True).close()", None),
    ("from_dlpack(buffer)", None),
]


def nanoseconds(statement: str, names: dict[str, object], count: int) -> float:
    timer = timeit.Timer(statement, "import gc; gc.enable()", time.thread_time, names)
    return timer.timeit(count) / count * 1e9


def main() -> int:
    sys.path.insert(0, str(BUILD / "python"))
    import tenure

    missed = False
    with tenure.Scope("benchmark") as scope:
        names: dict[str, object] = {
            "scope": scope,
            "buffer": scope.allocate(4096),
            "in_a_new_frame": lambda: scope.allocate(4096).close(),
            **{name: getattr(numpy, name) for name in ("empty", "uint8", "from_dlpack")},
        }
        print(f"{'':44} {'sites off':>17} {'sites on':>17} {'capture':>9}   ratios are to {PEER}")
        for statement, target in STATEMENTS:
            count = int(2e7 / nanoseconds(statement, names, 1000))
            rounds = []
            for _ in range(ROUNDS):
                times = [nanoseconds(PEER, names, 50_000)]
                for enabled in (False, True):
                    tenure.capture_sites(enabled)
                    times.append(nanoseconds(statement, names, count))
                rounds.append(times)
            peer, off, on = map(statistics.median, zip(*rounds, strict=True))
            met = target is None or (max(off, on) / peer <= target and on - off < SITE_TARGET_NANOSECONDS)
            missed |= not met
            verdict = "" if target is None else f"; target {target}x: {'met' if met else 'MISSED'}"
            figures = "".join(f" {ours:7.0f} ns {ours / peer:5.2f}x" for ours in (off, on))
            print(f"{statement:44}{figures} {on - off:6.0f} ns   peer {peer:.0f} ns{verdict}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
