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

from paired import Command, cost_of
from support import CACHE, TENURE

JARS = CACHE / "jars" / "bench-run"
Tool = Callable[[Command, Path], tuple[float, str]]


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, check=True).stdout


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
    seconds = cost_of([TENURE, "run", "-o", folder, "--", *command]).cpu_seconds
    findings = json.loads(output_of(TENURE, "report", folder, "--format", "json"))["findings"]
    return seconds, blamed([(one["site"]["function"], one["live_bytes"]) for one in findings if one["kind"] == "leak"])


def heaptrack(command: Command, folder: Path) -> tuple[float, str]:
    seconds = cost_of(["heaptrack", "-o", folder / "data", *command]).cpu_seconds
    output_of("heaptrack_print", *folder.glob("data.*"), "--flamegraph-cost-type", "leaked", "-F", folder / "stacks")
    return seconds, blamed(collapsed(folder / "stacks"))


def memray(command: Command, folder: Path) -> tuple[float, str]:
    seconds = cost_of([sys.executable, "-m", "memray", "run", "-o", folder / "data", *command[1:]]).cpu_seconds
    leaks = importlib.import_module("memray").FileReader(folder / "data").get_leaked_allocation_records()
    return seconds, blamed([(" ".join(frame[0] for frame in leak.stack_trace()), leak.size) for leak in leaks])


def async_profiler(command: Command, folder: Path) -> tuple[float, str]:
    (jar,), (converter,) = JARS.glob("async-profiler-*.jar"), JARS.glob("jfr-converter-*.jar")
    library = zipfile.ZipFile(jar).extract("linux-x64/libasyncProfiler.so", folder)
    agent = f"-agentpath:{library}=start,nativemem,file={folder / 'data.jfr'}"
    seconds = cost_of([command[0], agent, *command[1:]]).cpu_seconds
    options = ["--nativemem", "--leak", "--total", "-o", "collapsed"]
    output_of("java", "-jar", converter, *options, folder / "data.jfr", folder / "stacks")
    return seconds, blamed(collapsed(folder / "stacks"))


def compare_tools(label: str, command: Command, tools: list[Tool], scratch: Path) -> None:
    bare = cost_of(command).cpu_seconds
    for tool in tools:
        seconds, path = tool(command, Path(tempfile.mkdtemp(dir=scratch)))
        verdict = "right" if path == "rerank" else "wrong"
        print(f"{label + ', ' + tool.__name__:44} {seconds / bare:.3f}x  blames {path}: {verdict}", flush=True)
