"""Real models of several sizes, with random weights, for each engine that `Models` is tried on."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy
from onnx import TensorProto, helper, numpy_helper
from onnx_models import save
from support import CACHE, ROOT
from tiny_llama import write_tiny_llama

ENCODER_PYTHON = CACHE / "sentence-transformers/bin/python"
WIDTH = 512


def write_networks(folder: Path, megabytes: Sequence[int]) -> list[Path]:
    """From x to y, both vectors of WIDTH floats. Each layer is 1 MiB."""
    paths = [folder / f"network{index}.onnx" for index in range(len(megabytes))]
    random = numpy.random.default_rng(0)
    for path, layers in zip(paths, megabytes, strict=True):
        steps = ["x", *(f"step{layer}" for layer in range(1, layers)), "y"]
        nodes = [helper.make_node("MatMul", [steps[at], f"w{at}"], [steps[at + 1]]) for at in range(layers)]
        weights = [
            numpy_helper.from_array(random.standard_normal((WIDTH, WIDTH), numpy.float32) / 23, f"w{at}")
            for at in range(layers)
        ]
        save(path, nodes, helper.make_tensor_value_info("y", TensorProto.FLOAT, [WIDTH]), weights)
    return paths


def write_llamas(folder: Path, megabytes: Sequence[int]) -> list[Path]:
    return [
        write_tiny_llama(folder / f"llama{index}.gguf", layers=round((size - 2) / 2.5), seed=index)
        for index, size in enumerate(megabytes)
    ]


def write_encoders(folder: Path, megabytes: Sequence[int]) -> list[Path]:
    subprocess.run(
        [ENCODER_PYTHON, ROOT / "tests/programs/python/write_encoders.py", folder, *map(str, megabytes)], check=True
    )
    return [folder / f"encoder{index}" for index in range(len(megabytes))]


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
