"""Compares the CPU time of commands, children included."""

import os
import statistics
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

Command = Sequence[object]


@dataclass
class Cost:
    cpu_seconds: float


def cost_of(command: Command, environment: Mapping[str, str] | None = None) -> Cost:
    words = [str(word) for word in command]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words)
    return Cost(usage.ru_utime + usage.ru_stime)


def paired_ratios(bare: Callable[[], float], other: Callable[[], float], pairs: int) -> tuple[list[float], float]:
    """Each pair's ratio, and the bare median. The order alternates, so that a drifting machine favours neither."""
    ratios, bare_times = [], []
    for pair in range(pairs):
        if pair % 2:
            other_time, bare_time = other(), bare()
        else:
            bare_time, other_time = bare(), other()
        ratios.append(other_time / bare_time)
        bare_times.append(bare_time)
    return ratios, statistics.median(bare_times)


def show_ratios(label: str, ratios: list[float], bare_seconds: float, target: float | None = None) -> None:
    median = statistics.median(ratios)
    verdict = "" if target is None else f"  target {target:.2f}x: {'met' if median <= target else 'MISSED'}"
    spread = f"{min(ratios):.3f} to {max(ratios):.3f}"
    print(f"{label:44} {median:.3f}x  ({spread}; bare {bare_seconds:.2f} s){verdict}", flush=True)
