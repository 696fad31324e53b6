"""Runs programs under `tenure run`."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import CACHE, ROOT, report, tenure

SOURCES = ROOT / "tests" / "programs"
ORT_JARS = CACHE / "jars" / "onnxruntime" / "*"
JAVA_25 = CACHE / "conda" / "jdk25" / "bin" / "java"


@dataclass
class Watched:
    status: int
    stdout: str
    stderr: str
    report: Any

    def findings(self, kind: str) -> list[Any]:
        return [finding for finding in self.report["findings"] if finding["kind"] == kind]

    def only_leak(self) -> Any:
        assert self.report["verdict"] == "leak", self.stderr
        assert len(self.report["findings"]) == 1, self.stderr
        (leak,) = self.findings("leak")
        return leak


def watch(folder: Path, *command: object, options: tuple[str, ...] = (), **settings: Any) -> Watched:
    result = tenure("run", "-o", folder / "recording", *options, "--", *command, **settings)
    return Watched(result.returncode, result.stdout, result.stderr, report(folder / "recording"))


def compile_java(classes: Path, *sources: Path, jars: object = ORT_JARS) -> str:
    """Returns the class path."""
    subprocess.run(["javac", "--release", "17", "-d", classes, "-cp", str(jars), *sources], check=True)
    return f"{classes}:{jars}"
