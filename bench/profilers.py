"""What other profilers cost on the same services. `./dev field peers` scores what they find."""

import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from paired import Command, cpu_seconds
from support import CACHE, TENURE

JARS = CACHE / "jars" / "bench-run"
Tool = Callable[[Command, Path], Command]


def tenure(command: Command, folder: Path) -> Command:
    return [TENURE, "run", "-o", folder, "--", *command]


def heaptrack(command: Command, folder: Path) -> Command:
    return ["heaptrack", "-o", folder / "data", *command]


def memray(command: Command, folder: Path) -> Command:
    return [sys.executable, "-m", "memray", "run", "-o", folder / "data", *command[1:]]


def async_profiler(command: Command, folder: Path) -> Command:
    (jar,) = JARS.glob("async-profiler-*.jar")
    library = zipfile.ZipFile(jar).extract("linux-x64/libasyncProfiler.so", folder)
    return [command[0], f"-agentpath:{library}=start,nativemem,file={folder / 'data.jfr'}", *command[1:]]


def compare_tools(label: str, command: Command, tools: list[Tool], scratch: Path) -> None:
    for tool in tools:
        bare, profiled = cpu_seconds(command, tool(command, Path(tempfile.mkdtemp(dir=scratch))))
        print(f"{label + ', ' + tool.__name__:48} {profiled / bare:.3f}x", flush=True)
