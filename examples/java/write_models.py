"""Writes the models of the Java examples into the folder that is named. It needs the `onnx` package."""

import sys
from pathlib import Path

import onnx.parser

MODELS = {
    "double": """
        double_each (float[n] x) => (float[n] y) { y = Add(x, x) }
    """,
    # Runs until someone sets x to 1, and answers how many rounds that took.
    "gate": """
        gate (float[1] x) => (int64 y) <int64 zero = {0}, int64 one = {1}, float half = {0.5}, bool go = {1}> {
          y = Loop("", go, zero) <body = round (int64 index, bool again, int64 done) => (bool shut, int64 rounds) {
            latch = Gather(x, zero)
            shut = Less(latch, half)
            rounds = Add(done, one)
          }>
        }
    """,
}

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for name, graph in MODELS.items():
    onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 13]>' + graph), folder / f"{name}.onnx")
