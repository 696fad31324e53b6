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

    def assert_explained(self) -> None:
        for process in self.report["processes"]:
            assert sum(process["parts"].values()) == process["resident_bytes"]
            assert process["parts"]["unexplained"] <= process["resident_bytes"] / 10, self.stderr

    def assert_no_leak(self) -> None:
        assert (self.status, self.findings("leak")) == (0, []), self.stderr
        assert self.report["verdict"] in ("steady", "retained"), self.stderr
        self.assert_explained()

    def only_leak(self) -> Any:
        assert self.report["verdict"] == "leak", self.stderr
        assert len(self.findings("leak")) == 1, self.stderr
        assert self.findings("engine-cache") == [], self.stderr
        self.assert_explained()
        return self.report["findings"][0]


def watch(folder: Path, *command: object, options: tuple[str, ...] = (), **settings: Any) -> Watched:
    result = tenure("run", "-o", folder / "recording", *options, "--", *command, **settings)
    return Watched(result.returncode, result.stdout, result.stderr, report(folder / "recording"))


def compile_java(classes: Path, *sources: Path, jars: object = ORT_JARS) -> str:
    """Returns the class path."""
    subprocess.run(["javac", "--release", "17", "-d", classes, "-cp", str(jars), *sources], check=True)
    return f"{classes}:{jars}"


def is_recorded(folder: Path, text: str) -> bool:
    """Whether a field of the recording that `watch` made is that short text."""
    return any(bytes([len(text)]) + text.encode() in file.read_bytes() for file in (folder / "recording").iterdir())
