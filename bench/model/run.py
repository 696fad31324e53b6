"""`tenure plan` against llama.cpp, ONNX Runtime and transformers: how close its figures are, and how long they take."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from model import gguf_plans, real_models


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["accuracy", "speed", "engine", "onnx", "transformers"])
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        parts: dict[str, Callable[[], bool]] = {
            "accuracy": lambda: gguf_plans.accuracies(folder, arguments.seed),
            "speed": lambda: gguf_plans.speed(folder),
            "engine": lambda: gguf_plans.every_architecture(folder, arguments.seed),
            "onnx": real_models.onnx_peaks,
            "transformers": lambda: real_models.allocations(folder),
        }
        met = [measure() for part, measure in parts.items() if arguments.only in (None, part)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
