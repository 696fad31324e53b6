"""`tenure plan MODEL.gguf` against llama.cpp: how close its figures are, and how long an answer takes."""

import itertools
import random
import resource
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from gguf_families import Shape
from gguf_models import ARCHITECTURES, SHAPES, compare, plan, random_options, random_shape, write_model
from support import CACHE, TENURE

CACHE_TARGET = 0.01
COMPUTE_TARGET = 0.10
MILLISECONDS_TARGET = 50
ENGINE_MILLISECONDS_TARGET = 2000
LLAMA = CACHE / "conda/llama"
Cases = Iterator[tuple[Shape, list[list[object]]]]


def real_cases() -> Cases:
    grid = list(itertools.product([512, 32768], [64, 2048], ["on", "off"], [1, 4]))
    for shape in SHAPES.values():
        yield shape, [["-c", context, "-ub", batch, "-fa", flash, "-np", n] for context, batch, flash, n in grid]


def random_cases(chance: random.Random) -> Cases:
    for architecture in ARCHITECTURES * 3:
        yield random_shape(architecture, chance), [random_options(chance, sequences=n) for n in (1, 1, 4, 4)]


def offload_cases(chance: random.Random) -> Cases:
    for architecture in ARCHITECTURES:
        shape = random_shape(architecture, chance, small=True)
        layouts: list[list[object]] = []
        for sequences, layers in itertools.product([1, 4], ["all", chance.randint(0, shape.layers)]):
            gpus = ["--device=vulkan0=1G", "--device=vulkan1=2G"][: chance.randint(1, 2)]
            layouts.append([*random_options(chance, True, sequences), *gpus, "--gpu-layers", layers])
        yield shape, layouts


def accuracy(folder: Path, title: str, cases: Cases, host_padding: int = 0, **how: bool) -> bool:
    errors, weights, caches, missed = [], 0, 0, set()
    for shape, options in cases:
        model = write_model(folder / "model.gguf", shape)
        for label, ours, theirs in compare(model, [plan(model, *each) for each in options], **how):
            padding = host_padding if label.startswith("host") else 0
            same = ours["weights"] + padding == theirs["weights"]
            close = abs(ours["kv"] - theirs["kv"]) <= CACHE_TARGET * theirs["kv"]
            errors.append(abs(ours["compute"] - theirs["compute"]) / max(theirs["compute"], 1))
            weights, caches = weights + same, caches + close
            if not (same and close and errors[-1] <= COMPUTE_TARGET):
                missed.add(shape.architecture)
    print(
        f"{title}: of {len(errors)} spaces, weights equal in {weights}, cache within {CACHE_TARGET:.0%} in {caches},"
        f" compute equal in {errors.count(0)} and within {COMPUTE_TARGET:.0%} in"
        f" {sum(error <= COMPUTE_TARGET for error in errors)}, worst {max(errors):.1%};"
        f" architectures with a miss: {' '.join(sorted(missed)) or 'none'}",
        flush=True,
    )
    return not missed


def accuracies(folder: Path, seed: int) -> bool:
    def offloads() -> Cases:
        return offload_cases(random.Random(seed))

    met = [
        accuracy(folder, "real shapes, CPU", real_cases()),
        accuracy(folder, "random shapes, CPU", random_cases(random.Random(seed))),
        accuracy(folder, "random shapes, software Vulkan, loaded", offloads(), host_padding=32),
        accuracy(folder, "random shapes, software Vulkan, dry run", offloads(), dry_run=True),
        accuracy(folder, "random shapes, software Vulkan, loaded and reordered", offloads(), 32, reordered=True),
    ]
    return all(met)


@dataclass(frozen=True)
class Took:
    """In milliseconds. On a busy machine the processor's time says more."""

    wall: float
    processor: float

    def __str__(self) -> str:
        return f"{self.wall:.0f} ms, {self.processor:.0f} of CPU"


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def milliseconds(command: list[object], runs: int, status: int) -> Took:
    times, spent = [], processor_seconds()
    for _ in range(runs):
        start = time.perf_counter()
        result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
        times.append(1000 * (time.perf_counter() - start))
        assert result.returncode == status, result.stderr
    return Took(statistics.median(times), 1000 * (processor_seconds() - spent) / runs)


def speed(folder: Path) -> bool:
    large = replace(SHAPES["qwen3-30b-a3b"], layers=94, width=4096, heads=64, feed_forward=1536)
    machines = {
        "llama3-8b": (SHAPES["llama3-8b"], [6]),
        "gemma3-4b": (SHAPES["gemma3-4b"], [4]),
        "mixtral-8x7b": (SHAPES["mixtral-8x7b"], [8, 12]),
        "qwen3-235b-a22b": (large, [16] * 8),
        "qwen3-next-80b": (SHAPES["qwen3-next-80b"], [24]),
        "deepseek-v3": (SHAPES["deepseek-v3"], [24, 24]),
    }
    met = True
    for name, (shape, gibibytes) in machines.items():
        model = write_model(folder / "model.gguf", shape, with_tokens=True)
        devices = [f"--device=gpu{index}={size}G" for index, size in enumerate(gibibytes)]
        command: list[object] = [TENURE, "plan", model, "--ctx", 32768]
        ours = milliseconds([*command, "--device=host=512G", *devices], 21, 1)
        smaller = plan(model, "--ctx", 4096)["spaces"][0]["required_bytes"]
        asked = milliseconds([*command, f"--device=host={smaller}", "--engine", LLAMA], 3, 1)
        theirs = milliseconds([LLAMA / "bin/llama-fit-params", "-m", model, "-c", 32768, "--fit-print", "on"], 3, 0)
        print(
            f"{name}, GPUs of {gibibytes} GiB: answer and fit in {ours} (target: {MILLISECONDS_TARGET});"
            f" llama-fit-params, one estimate: {theirs}, {theirs.wall / ours.wall:.0f} times as long;"
            f" with --engine and a search: {asked} (target: {ENGINE_MILLISECONDS_TARGET})"
        )
        met &= ours.wall <= MILLISECONDS_TARGET and asked.wall <= ENGINE_MILLISECONDS_TARGET
    return met


def every_architecture(folder: Path, seed: int) -> bool:
    """The engine's answer is the oracle's, and as quick, for each."""
    chance, equal, slowest = random.Random(seed), 0, 0.0
    for architecture in ARCHITECTURES:
        model = write_model(folder / "model.gguf", random_shape(architecture, chance))
        start = time.perf_counter()
        answer = plan(model, "--engine", LLAMA, "--ctx", 8192, "--device=host=1000G")
        slowest = max(slowest, 1000 * (time.perf_counter() - start))
        equal += answer["method"] == "dry-run" and all(ours == theirs for _, ours, theirs in compare(model, [answer]))
    print(f"with --engine: {equal} of {len(ARCHITECTURES)} architectures answered, the slowest in {slowest:.0f} ms")
    return equal == len(ARCHITECTURES) and slowest <= ENGINE_MILLISECONDS_TARGET
