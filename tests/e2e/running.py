"""Starts services that know nothing of tenure, for it to come to."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import dotnet_support
from support import CACHE, PROGRAMS
from watching import JAVA_25, SOURCES, compile_java

SERVICES = SOURCES / "services"
SOURCE_OF = {
    "c": SERVICES / "service.c",
    "python": SERVICES / "service.py",
    "java": SERVICES / "Service.java",
    "dotnet": SERVICES / "dotnet" / "Service.cs",
}


def command_for(runtime: str, folder: Path, *options: str) -> list[object]:
    if runtime.startswith("java"):
        java = JAVA_25 if runtime == "java25" else "java"
        return [java, "-Xmx256m", "-Xmn8m", *options, "-cp", compile_java(folder, SOURCE_OF["java"]), "Service"]
    if runtime.startswith("dotnet"):
        version = dotnet_support.OLDEST if runtime == "dotnet6" else dotnet_support.NEWEST
        program = dotnet_support.command(dotnet_support.build(SERVICES / "dotnet/Service.csproj"), runtime=version)
        return ["env", f"LD_LIBRARY_PATH={CACHE}/conda/onnxruntime/lib", *options, *program]
    return [PROGRAMS / "service"] if runtime == "c" else [sys.executable, SOURCE_OF["python"]]


@dataclass
class Service:
    process: "subprocess.Popen[str]"

    @property
    def pid(self) -> int:
        """Of the program itself, below whatever started it."""
        pid = self.process.pid
        child_of = {}
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError, IndexError):
                child_of[int(path.read_text().rpartition(")")[2].split()[1])] = int(path.parent.name)
        while pid in child_of:
            pid = child_of[pid]
        return pid

    def figure(self, name: str, pid: int = 0) -> int:
        return int(re.findall(rf"{name}:\s+(\d+)", Path(f"/proc/{pid or self.pid}/status").read_text())[0])

    def has_agent(self) -> bool:
        return "libtenure" in Path(f"/proc/{self.pid}/maps").read_text()

    def tally(self) -> tuple[int, int, int]:
        """Requests served, those that failed, and the longest gap since the last tally in microseconds."""
        assert self.process.stdin and self.process.stdout
        print(file=self.process.stdin, flush=True)
        served, failed, longest = map(int, self.process.stdout.readline().split())
        return served, failed, longest


@contextmanager
def running(command: Sequence[object], **variables: str) -> Iterator[Service]:
    """It must serve to the end, without a failure or a word from tenure."""
    pipe = subprocess.PIPE
    words = [str(word) for word in command]
    with subprocess.Popen(
        words, stdin=pipe, stdout=pipe, stderr=pipe, text=True, env=os.environ | variables
    ) as process:
        service = Service(process)
        before = service.tally()[0]
        yield service
        while (tally := service.tally())[0] < before + 20 and not tally[1]:
            pass
        errors = process.communicate()[1]
    assert (process.returncode, tally[1]) == (0, 0) and "tenure:" not in errors, errors
