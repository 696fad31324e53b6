"""Compares the CPU time of two commands, children included."""

import os
import statistics
import subprocess
from collections.abc import Mapping, Sequence

Command = Sequence[object]


def cpu_seconds(*commands: Command, environment: Mapping[str, str] | None = None) -> list[float]:
    """Runs them at once on one core, so that whatever slows a shared machine down slows each alike."""
    pinned = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
    quiet = subprocess.DEVNULL
    processes = [
        subprocess.Popen([*pinned, *map(str, command)], stdout=quiet, stderr=quiet, env=environment)
        for command in commands
    ]
    seconds = []
    for process in processes:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        seconds.append(usage.ru_utime + usage.ru_stime)
    for process in processes:
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
    return seconds


def show_ratios(label: str, pairs: list[list[float]], target: float) -> None:
    """Each pair is the bare time, then the other."""
    ratios = [other / bare for bare, other in pairs]
    median, bare_median = statistics.median(ratios), statistics.median(bare for bare, _ in pairs)
    spread = f"{min(ratios):.3f} to {max(ratios):.3f}; bare {bare_median:.1f} s"
    print(
        f"{label:48} {median:.3f}x  ({spread})  target {target:.2f}x: {'met' if median <= target else 'MISSED'}",
        flush=True,
    )
