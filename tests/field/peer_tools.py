"""Runs a faulty twin under each tool, as its manual says to look for a leak, and reads back the stacks that it shows.

A tool gives several views where it has them. A program may free its leak as it ends, and a user would then look at the
peak, or at an earlier moment. A user would also look past what starting up took.
"""

import importlib
import re
import subprocess
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from pairs import Pair, command
from run import execute, watch
from score import ACCUSATIONS
from support import CACHE

JARS = CACHE / "jars/bench-run"


@dataclass(frozen=True)
class Stack:
    size: int
    line: int | None  # the innermost in the pair's own file
    allocator: str  # the innermost function


View = list[Stack]


@dataclass(frozen=True)
class Tool:
    name: str
    languages: tuple[str, ...]
    needs: Callable[[Pair], str]
    views: Callable[[Pair, Path], list[View]]


def output_of(*words: object) -> str:
    return subprocess.check_output([str(word) for word in words], text=True, errors="replace", timeout=600)


def run_twin(pair: Pair, words: list[str], folder: Path) -> None:
    execute(pair, "faulty", words, folder / "output.txt")


def own_line(pair: Pair, frames: Iterable[tuple[str, int | str]]) -> int | None:
    """Takes files and lines, innermost first."""
    return next((int(line) for file, line in frames if Path(file).name == pair.source.name), None)


def tenure(pair: Pair, folder: Path) -> list[View]:
    view = []
    for finding in watch(pair, "faulty", folder)["findings"]:
        if finding["kind"] in ACCUSATIONS:
            frames = [frame for frame in (finding["site"], *finding["stack"]) if frame]
            line = own_line(pair, ((frame["file"], frame["line"]) for frame in frames))
            view.append(Stack(finding["live_bytes"], line, finding["type"]))
    return [view]


def memray(pair: Pair, folder: Path) -> list[View]:
    python, *program = command(pair)
    tool = ["env", f"PYTHONPATH={CACHE / 'memray' / pair.needs[0]}", python, "-m", "memray"]
    # Only Python's frames are scored, and --native would take minutes over importing PyTorch.
    run_twin(pair, [*tool, "run", "--follow-fork", "--output", str(folder / "data"), *program], folder)
    readers = [importlib.import_module("memray").FileReader(path) for path in folder.glob("data*")]
    views = []
    for question in ("get_leaked_allocation_records", "get_high_watermark_allocation_records"):
        whole, without_imports = [], []
        for record in (record for reader in readers for record in getattr(reader, question)()):
            frames = [(file, line) for _, file, line in record.stack_trace()]
            whole.append(Stack(record.size, own_line(pair, frames), str(record.allocator)))
            if not any("importlib._bootstrap" in file for file, _ in frames):
                without_imports.append(whole[-1])
        views += [whole, without_imports]
    return views


def async_profiler(pair: Pair, folder: Path) -> list[View]:
    (jar,), (converter,) = JARS.glob("async-profiler-*.jar"), JARS.glob("jfr-converter-*.jar")
    with zipfile.ZipFile(jar) as archive:
        library = archive.extract("linux-x64/libasyncProfiler.so", folder)
    java, *program = command(pair)
    data, table = folder / "data.jfr", folder / "stacks.txt"
    agent = f"-agentpath:{library}=start,nativemem,file={data}"
    run_twin(pair, [java, agent, *program], folder)
    own = re.compile(rf"(?:^|;)com[./]acme[./]{pair.source.stem}[.$][^;:]*:(\d+)")
    views = []
    for choice in ([], ["--tail", "0"], ["--to", "-1000"], ["--from", "-5000"], ["--from", "-5000", "--to", "-1000"]):
        options = ["--nativemem", "--leak", "--total", "--lines", *choice, "-o", "collapsed"]
        output_of("java", "-jar", converter, *options, data, table)
        view = []
        for text, size in (line.rsplit(" ", 1) for line in table.read_text().splitlines()):
            lines = own.findall(text)
            # The innermost frame is the profiler's own hook.
            view.append(Stack(int(size), int(lines[-1]) if lines else None, text.split(";")[-2:][0]))
        views.append(view)
    return views


def heaptrack(pair: Pair, folder: Path) -> list[View]:
    run_twin(pair, ["heaptrack", "--output", str(folder / "data"), *command(pair)], folder)
    options = ["--merge-backtraces=0", "--print-leaks", "--print-allocators=0", "--print-temporary=0"]
    text = output_of("heaptrack_print", *options, "--peak-limit=2000", "--file", *folder.glob("data.*"))
    views = []
    for heading in ("leaked", "peak memory consumed"):
        entry = rf"(?m)^([\d.]+)([BKMG]) {heading} over \d+ calls from:?\n(.+)\n((?: .*\n)*)"
        view = []
        for size, unit, innermost, rest in re.findall(entry, text):
            line = own_line(pair, re.findall(r"\bat (\S+):(\d+)", rest))
            view.append(Stack(round(float(size) * 1000 ** "BKMG".index(unit)), line, innermost))
        views.append(view)
    return views


ANY = ("java", "python", "dotnet", "c")
TOOLS = [
    Tool("tenure", ANY, lambda _: "venv", tenure),
    Tool("memray", ("python",), lambda pair: f"memray/{pair.needs[0]}", memray),
    Tool("async-profiler", ("java",), lambda _: "jars/bench-run", async_profiler),
    Tool("heaptrack", ANY, lambda _: "heaptrack", heaptrack),
]
