"""serve_onnx.py MODEL SHAPES: serves three requests, and prints by how much the process grew at its peak."""

import importlib
import json
import re
import sys
from pathlib import Path
from typing import Any

import numpy


def status(key: str) -> int:
    (kibibytes,) = re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kibibytes)


def request(session: Any, shapes: dict[str, list[int]], chance: numpy.random.Generator) -> dict[str, Any]:
    length = next(iter(shapes.values()))[-1]
    fixed = {
        "scales": numpy.array([0.667, 1, 0.8], "f4"),
        "input_lengths": numpy.array([length]),
        "speed": numpy.ones(1, "f4"),
        "style": chance.normal(0, 0.1, (1, 256)).astype("f4"),
    }
    ranges = {"attention_mask": (1, 2), "token_type_ids": (0, 1)}
    feeds = {}
    for entry in session.get_inputs():
        if entry.name in fixed:
            feeds[entry.name] = fixed[entry.name]
        elif "int" in entry.type:
            feeds[entry.name] = chance.integers(*ranges.get(entry.name, (1, 150)), shapes[entry.name])
        else:
            feeds[entry.name] = chance.random(shapes[entry.name], "f4")
    return feeds


def main() -> None:
    chance = numpy.random.default_rng(0)
    before = status("VmRSS")
    session = importlib.import_module("onnxruntime").InferenceSession(sys.argv[1])
    for _ in range(3):
        session.run(None, request(session, json.loads(sys.argv[2]), chance))
    print(status("VmHWM") - before)


if __name__ == "__main__":
    main()
