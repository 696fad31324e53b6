"""What `tenure run` costs an unmodified program."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import dotnet_support
import profilers
from djl_support import TORCH
from onnx_models import write_models
from paired import Command, cpu_seconds, show_ratios
from support import CACHE, MIB, MINILM, PROGRAMS, ROOT
from tiny_llama import write_tiny_llama
from watching import SOURCES, compile_java

HERE = Path(__file__).parent
LOOP_SECONDS = 4


def peak_of(command: Command) -> int:
    return int(subprocess.run([str(word) for word in command], capture_output=True, check=True).stdout)


class Benchmark:
    def __init__(self, scratch: Path, pairs: int) -> None:
        self.scratch, self.pairs = write_models(scratch), pairs
        self.python_service = [sys.executable, HERE / "inference.py", "onnxruntime", 300, MINILM / "model.onnx"]

    @cached_property
    def jvm(self) -> Command:
        sources = [*HERE.glob("*.java"), *(ROOT / "examples" / "embedding-service").glob("*.java")]
        return ["java", "-cp", compile_java(self.scratch, *sources)]

    @cached_property
    def java_service(self) -> Command:
        return [*self.jvm, "EmbeddingService", "--model", MINILM, "--requests", 250]

    def watched(self, command: Command) -> Command:
        return profilers.tenure(command, Path(tempfile.mkdtemp(dir=self.scratch)))

    def compare(self, label: str, command: Command, target: float, variables: Mapping[str, str] | None = None) -> None:
        environment = {**os.environ, **(variables or {})}
        pairs = [cpu_seconds(command, self.watched(command), environment=environment) for _ in range(self.pairs)]
        show_ratios(label, pairs, target)

    def java(self) -> None:
        self.compare("Java, MiniLM", [*self.java_service, "--fixed"], 1.02)
        self.compare("Java, MiniLM, leaking, with walks", self.java_service, 1.02)

    def loop(self) -> None:
        # The cost is per object, so the ratio depends on how short a request is.
        for kib in (256, 1024):
            command = [*self.jvm, "RequestLoop", self.scratch / "scale.onnx", kib * 256]
            few, many = 2_000, 12_000
            short, long = cpu_seconds([*command, few], [*command, many])
            requests = int(LOOP_SECONDS * (many - few) / (long - short))
            self.compare(f"Java, {requests:,} requests of {kib} KiB", [*command, requests], 1.07)

    def churn(self) -> None:
        command = ["java", "-XX:MaxDirectMemorySize=256m", *self.jvm[1:], "DirectChurn", 300_000]
        self.compare("Java, direct buffers of 64 KiB", command, 1.05)
        profilers.compare_tools("the same", command, [profilers.async_profiler], self.scratch)

    def python(self) -> None:
        self.compare("Python, MiniLM, leaking", self.python_service, 1.02)

    def torch(self) -> None:
        self.compare("Python, PyTorch encoder", [TORCH / "bin" / "python", HERE / "inference.py", "torch", 300], 1.02)

    def csharp(self) -> None:
        model = write_tiny_llama(self.scratch / "llama.gguf", layers=6, width=512)
        program = dotnet_support.build(SOURCES / "dotnet" / "Contexts.csproj")
        command = dotnet_support.command(program, model, "fixed", 12, runtime=dotnet_support.NEWEST)
        self.compare("C#, llama.cpp", command, 1.02, {"LD_LIBRARY_PATH": str(CACHE / "conda" / "llama" / "lib")})

    def malloc(self) -> None:
        for bits, pairs, live in ((8, 200_000_000, 0), (16, 20_000_000, 0), (16, 20_000_000, 4096)):
            label = f"C, malloc and free, {1 << bits:,} blocks + {live // 1024} GiB live"
            self.compare(label, [PROGRAMS / "malloc_loop", pairs, bits, live], 1.15)

    def memory(self) -> None:
        for objects in (1, 1_000_000):
            command = [PROGRAMS / "ort_client", self.scratch, "many", objects]
            extra = peak_of(self.watched(command)) - peak_of(command)
            allowed = 16 * MIB + 100 * objects
            label, verdict = f"agent's memory, {objects:,} live", "met" if extra <= allowed else "MISSED"
            print(f"{label:48} {extra / MIB:.1f} MiB  target {allowed / MIB:.1f} MiB: {verdict}")

    def others(self) -> None:
        profilers.compare_tools(
            "Java", self.java_service, [profilers.tenure, profilers.heaptrack, profilers.async_profiler], self.scratch
        )
        profilers.compare_tools(
            "Python", self.python_service, [profilers.tenure, profilers.heaptrack, profilers.memray], self.scratch
        )


def main() -> None:
    parts = ["java", "loop", "churn", "python", "torch", "csharp", "malloc", "memory", "others"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    options = parser.parse_args()
    print("CPU time against the bare program, start-up and report included: median (range) of pairs")
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(Path(folder), options.pairs)
        for part in options.only:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
