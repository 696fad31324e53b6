"""Engines on the pool against their defaults, and against tcmalloc. See docs/contributing/benchmarks.md."""

import argparse
import json
import os
import statistics
import subprocess
import sysconfig
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from djl_support import TORCH
from support import BUILD, MIB, MINILM, TENURE


class Scenario(NamedTuple):
    models: list[str]
    rounds: int
    largest_batch: int
    targets: dict[str, float | None]  # as ratios to the defaults


HERE = Path(__file__).parent
MODELS = BUILD / "bench-engines"
WAYS = {"default": "defaults", "pool": "tenure run --pool", "library": "library", "tcmalloc": "arenas off, tcmalloc"}
MIXED = ["onnx-minilm", "onnx-minilm", "onnx-resnet", "onnx-mobilenet", "torch-mobilenet"]
SHARING: dict[str, float | None] = {"seconds": None, "loaded": None, "peak": 0.55, "idle": 0.4}
SCENARIOS = {"mixed-8": Scenario(MIXED, 4, 8, SHARING), "mixed-32": Scenario(MIXED, 4, 32, SHARING)} | {
    model: Scenario([model], rounds, 8, {"seconds": time, "unscaled": None, "peak": 1.05})
    for model, rounds, time in [
        ("onnx-minilm", 12, 1.02),
        ("onnx-resnet", 10, 1.02),
        ("onnx-mobilenet", 30, 1.02),
        ("torch-resnet", 8, 1.02),
        ("torch-mobilenet", 10, 0.8),
        ("torch-gpt2", 3, 1.02),
    ]
}
MOST_GROWTH_MIB = {"spike": 20, "swaps": 10}
# PyTorch's interpreter borrows ONNX Runtime from this one, which is of the same version.
ENVIRONMENT = os.environ | {
    "PYTHONPATH": f"{BUILD / 'python'}:{sysconfig.get_path('purelib')}",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def start(way: str, arguments: list[object], recording: str) -> Any:
    prefixes: dict[str, list[object]] = {
        "pool": [TENURE, "run", "-o", recording, "--pool", "--"],
        "tcmalloc": ["env", "LD_PRELOAD=libtcmalloc_minimal.so.4"],
    }
    pinned = ["taskset", "--cpu-list", max(os.sched_getaffinity(0))]
    program = [TORCH / "bin/python", HERE / "serve.py", way, MINILM / "model.onnx", MODELS]
    words = [str(word) for word in (*pinned, *prefixes.get(way, []), *program, *arguments)]
    pipe = subprocess.PIPE
    return subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe, text=True, env=ENVIRONMENT)


def serve_together(ways: list[str], *arguments: object) -> dict[str, dict[str, float]]:
    """At once on one core, so that whatever slows a shared machine down slows each alike."""
    with ExitStack() as stack:
        recording = stack.enter_context(tempfile.TemporaryDirectory())
        servers = {way: stack.enter_context(start(way, list(arguments), recording)) for way in ways}
        for server in servers.values():
            if server.stdout.readline() != "ready\n":
                raise SystemExit(server.stderr.read())
        for server in servers.values():
            print(file=server.stdin, flush=True)
        figures = {}
        for way, server in servers.items():
            output, errors = server.communicate()
            if server.returncode or "cannot be preloaded" in errors:
                raise SystemExit(errors)
            figures[way] = json.loads(output)
        return figures


def compare(name: str, repeats: int) -> bool:
    """Whether every target is met."""
    scenario, all_met = SCENARIOS[name], True
    ways = [way for way in WAYS if scenario.models == MIXED or way != "tcmalloc"]
    runs = [
        serve_together(ways, f"{scenario.rounds}x{scenario.largest_batch}", *scenario.models) for _ in range(repeats)
    ]
    print(name)
    for way in ways:
        cells = []
        for figure, target in scenario.targets.items():
            value = statistics.median(run[way][figure] for run in runs)
            ratio = statistics.median(run[way][figure] / run["default"][figure] for run in runs)
            amount = f"{value:5.2f}" if figure in ("seconds", "unscaled") else f"{value / MIB:4.0f} MiB"
            verdict = ""
            if target and way in ("pool", "library"):
                all_met &= ratio <= target
                verdict = f"({target}x {'met' if ratio <= target else 'MISSED'})"
            cells.append(f"{figure} {amount} {ratio:.3f}x {verdict:{15 if target else 0}}")
        print(f"  {WAYS[way]:22}", *cells, flush=True)
    return all_met


def compare_growth(name: str) -> bool:
    figures = serve_together(["default", "pool"], name, "onnx-minilm")
    growth = {way: (each["after"] - each["before"]) / MIB for way, each in figures.items()}
    met = growth["pool"] <= MOST_GROWTH_MIB[name]
    print(name)
    for way, each in figures.items():
        verdict = f"({MOST_GROWTH_MIB[name]} MiB {'met' if met else 'MISSED'})" if way == "pool" else ""
        print(f"  {WAYS[way]:22} from {each['before'] / MIB:.0f} MiB {growth[way]:+7.1f} MiB {verdict}", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=[*SCENARIOS, *MOST_GROWTH_MIB])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if not (MODELS / "mobilenet.onnx").exists():
        MODELS.mkdir(exist_ok=True)
        subprocess.run([TORCH / "bin/python", HERE / "networks.py", MODELS], check=True, env=ENVIRONMENT)
    names = options.only or [*SCENARIOS, *MOST_GROWTH_MIB]
    met = [compare(name, options.repeats) if name in SCENARIOS else compare_growth(name) for name in names]
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
