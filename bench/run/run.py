"""What `tenure run` costs a program that uses ONNX Runtime."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

from onnx_models import write_models
from paired import Command, cost_of, paired_ratios, show_ratios
from support import MIB, MINILM, PROGRAMS, ROOT, TENURE
from watching import compile_java

LOOP_SECONDS = 4


def watched(scratch: Path) -> Command:
    return [TENURE, "run", "-o", tempfile.mkdtemp(dir=scratch), "--"]


def compare(label: str, command: Command, prefix: Callable[[], Command], pairs: int, target: float | None) -> None:
    ratios, bare = paired_ratios(
        lambda: cost_of(command).cpu_seconds, lambda: cost_of([*prefix(), *command]).cpu_seconds, pairs
    )
    show_ratios(label, ratios, bare, target)


def request_loop(java: Command, model: Path, floats: int) -> tuple[Command, str]:
    """A loop of fixed length that takes about LOOP_SECONDS bare."""
    command = [*java, "RequestLoop", model, floats]
    few, many = 5_000, 25_000
    each = (cost_of([*command, many]).cpu_seconds - cost_of([*command, few]).cpu_seconds) / (many - few)
    requests = int(LOOP_SECONDS / each)
    return [*command, requests], f"{requests:,} requests of {floats * 4 // 1024} KiB"


def measure_memory(scratch: Path) -> None:
    for objects in (1, 1_000_000):
        command = [PROGRAMS / "ort_client", scratch, "many", objects]
        extra = cost_of([*watched(scratch), *command]).peak_resident_bytes - cost_of(command).peak_resident_bytes
        allowed = 16 * MIB + 100 * objects
        verdict = "met" if extra <= allowed else "MISSED"
        print(
            f"agent's memory, {objects:>9,} live objects {extra / MIB:8.1f} MiB  target {allowed / MIB:.1f}: {verdict}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=7)
    parser.add_argument("--only", choices=["minilm", "loop", "heaptrack", "memory"], action="append")
    options = parser.parse_args()
    parts = options.only or ["minilm", "loop", "heaptrack", "memory"]
    with tempfile.TemporaryDirectory() as folder:
        scratch = write_models(Path(folder))
        sources = [Path(__file__).with_name("RequestLoop.java"), *(ROOT / "examples/embedding-service").glob("*.java")]
        java = ["java", "-cp", compile_java(scratch, *sources)]
        print("CPU time against the bare program, start-up and report included: median (range) of pairs")
        if "minilm" in parts:
            service = [*java, "EmbeddingService", "--model", MINILM, "--requests", 200]
            compare("MiniLM, leaking", service, lambda: watched(scratch), options.pairs, 1.03)
        if "loop" in parts or "heaptrack" in parts:
            loop, label = request_loop(java, scratch / "scale.onnx", 65536)
        if "loop" in parts:
            compare(label, loop, lambda: watched(scratch), options.pairs, 1.10)
        if "heaptrack" in parts:
            compare("the same under heaptrack", loop, lambda: ["heaptrack", "-o", scratch / "heaptrack"], 1, None)
        if "memory" in parts:
            measure_memory(scratch)


if __name__ == "__main__":
    main()
