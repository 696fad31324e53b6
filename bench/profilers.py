"""Other profilers on the same leaks: what each costs, and whether the largest leak that it shows is under `rerank`."""

import importlib
import json
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from paired import Command, cpu_seconds
from support import CACHE, TENURE

JARS = CACHE / "jars" / "bench-run"
Tool = Callable[[Command, Path], tuple[float, str]]


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, check=True).stdout


def cost_over(bare: Command, profiled: Command) -> float:
    bare_seconds, profiled_seconds = cpu_seconds(bare, profiled)
    return profiled_seconds / bare_seconds


def request_in(stack: str) -> str:
    return next((name for name in ("rerank", "embed") if name in stack), "")


def blamed(stacks: list[tuple[str, int]]) -> str:
    """The request path with most bytes. What was allocated while loading is no concern here."""
    totals: Counter[str] = Counter()
    for stack, size in stacks:
        totals[request_in(stack)] += size
    del totals[""]
    return max(totals, key=totals.__getitem__) if +totals else "neither"


def collapsed(path: Path) -> list[tuple[str, int]]:
    return [(stack, int(size)) for stack, size in (line.rsplit(" ", 1) for line in path.read_text().splitlines())]


def tenure(command: Command, folder: Path) -> tuple[float, str]:
    ratio = cost_over(command, [TENURE, "run", "-o", folder, "--", *command])
    findings = json.loads(output_of(TENURE, "report", folder, "--format", "json"))["findings"]
    return ratio, blamed([(one["site"]["function"], one["live_bytes"]) for one in findings if one["kind"] == "leak"])


def heaptrack(command: Command, folder: Path) -> tuple[float, str]:
    ratio = cost_over(command, ["heaptrack", "-o", folder / "data", *command])
    output_of("heaptrack_print", *folder.glob("data.*"), "--flamegraph-cost-type", "leaked", "-F", folder / "stacks")
    return ratio, blamed(collapsed(folder / "stacks"))


def memray(command: Command, folder: Path) -> tuple[float, str]:
    ratio = cost_over(command, [sys.executable, "-m", "memray", "run", "-o", folder / "data", *command[1:]])
    leaks = importlib.import_module("memray").FileReader(folder / "data").get_leaked_allocation_records()
    return ratio, blamed([(" ".join(frame[0] for frame in leak.stack_trace()), leak.size) for leak in leaks])


def with_async_profiler(command: Command, folder: Path) -> Command:
    (jar,) = JARS.glob("async-profiler-*.jar")
    library = zipfile.ZipFile(jar).extract("linux-x64/libasyncProfiler.so", folder)
    return [command[0], f"-agentpath:{library}=start,nativemem,file={folder / 'data.jfr'}", *command[1:]]


def async_profiler(command: Command, folder: Path) -> tuple[float, str]:
    (converter,) = JARS.glob("jfr-converter-*.jar")
    ratio = cost_over(command, with_async_profiler(command, folder))
    options = ["--nativemem", "--leak", "--total", "-o", "collapsed"]
    output_of("java", "-jar", converter, *options, folder / "data.jfr", folder / "stacks")
    return ratio, blamed(collapsed(folder / "stacks"))


def compare_tools(label: str, command: Command, tools: list[Tool], scratch: Path) -> None:
    for tool in tools:
        ratio, path = tool(command, Path(tempfile.mkdtemp(dir=scratch)))
        verdict = "right" if path == "rerank" else "wrong"
        print(f"{label + ', ' + tool.__name__:48} {ratio:.3f}x  blames {path}: {verdict}", flush=True)
