"""`tenure plan MODEL.gguf` against llama.cpp: how close its figures are, and how long an answer takes."""

import argparse
import itertools
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gguf_models import ARCHITECTURES, SHAPES, Shape, compare, plan, random_options, random_shape, write_model
from support import CACHE, TENURE

COMPUTE_TARGET = 0.10
MILLISECONDS_TARGET = 50
Cases = Iterator[tuple[Shape, list[list[object]]]]


def real_cases() -> Cases:
    grid = list(itertools.product([512, 4096, 32768], [64, 512, 2048], ["on", "off"]))
    for shape in SHAPES.values():
        yield shape, [["--ctx", context, "--ubatch", batch, "--flash-attn", flash] for context, batch, flash in grid]


def random_cases(chance: random.Random) -> Cases:
    for architecture in ARCHITECTURES * 6:
        yield random_shape(architecture, chance), [random_options(chance) for _ in range(6)]


def offload_cases(chance: random.Random) -> Cases:
    for architecture in ARCHITECTURES * 2:
        shape = random_shape(architecture, chance, small=True)
        devices = [["--device", "a=1G"], ["--device", "a=1G", "--device", "b=2G"]]
        placements = itertools.product(devices, ["all", chance.randint(0, shape.layers)])
        yield shape, [[*random_options(chance, small=True), *gpus, "--gpu-layers", n] for gpus, n in placements]


def accuracy(folder: Path, title: str, cases: Cases, host_padding: int = 0) -> bool:
    errors, equal = [], 0
    for shape, options in cases:
        model = write_model(folder / "model.gguf", shape)
        for label, ours, theirs in compare(model, [plan(model, *each) for each in options]):
            padding = host_padding if label.startswith("host") else 0
            equal += (ours["weights"] + padding, ours["kv"]) == (theirs["weights"], theirs["kv"])
            errors.append(abs(ours["compute"] - theirs["compute"]) / max(theirs["compute"], 1))
    print(
        f"{title}: weights and KV equal in {equal} of {len(errors)} (target: all); compute equal in {errors.count(0)},"
        f" worst error {max(errors):.2%} (target: {COMPUTE_TARGET:.0%})"
    )
    return equal == len(errors) and max(errors) <= COMPUTE_TARGET


def milliseconds(command: list[object], runs: int, status: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
        times.append(1000 * (time.perf_counter() - start))
        assert result.returncode == status, result.stderr
    return statistics.median(times)


def speed(folder: Path) -> bool:
    large = replace(SHAPES["qwen3-30b-a3b"], layers=94, width=4096, heads=64, feed_forward=1536)
    machines = {
        "llama3-8b": (SHAPES["llama3-8b"], [6]),
        "gemma3-4b": (SHAPES["gemma3-4b"], [4]),
        "mixtral-8x7b": (SHAPES["mixtral-8x7b"], [8, 12]),
        "qwen3-235b-a22b": (large, [16] * 8),
    }
    met = True
    for name, (shape, gibibytes) in machines.items():
        model = write_model(folder / "model.gguf", shape, with_tokens=True)
        devices = [f"--device=gpu{index}={size}G" for index, size in enumerate(gibibytes)]
        ours = milliseconds([TENURE, "plan", model, "--ctx", 32768, "--device=host=64G", *devices], 21, 1)
        peer = CACHE / "conda/llama/bin/llama-fit-params"
        theirs = milliseconds([peer, "-m", model, "-c", 32768, "--fit-print", "on"], 3, 0)
        print(
            f"{name}, GPUs of {gibibytes} GiB: answer and fit in {ours:.1f} ms (target: {MILLISECONDS_TARGET});"
            f" llama-fit-params, one estimate: {theirs:.0f} ms, {theirs / ours:.0f} times as long"
        )
        met &= ours <= MILLISECONDS_TARGET
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["accuracy", "speed"])
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    chance = random.Random(arguments.seed)
    met = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if arguments.only != "speed":
            met.append(accuracy(folder, "real shapes, CPU", real_cases()))
            met.append(accuracy(folder, "random shapes, CPU", random_cases(chance)))
            met.append(accuracy(folder, "random shapes, software Vulkan", offload_cases(chance), host_padding=32))
        if arguments.only != "accuracy":
            met.append(speed(folder))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
