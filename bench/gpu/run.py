"""Replays a trace on cuda:0 through tenure's pool, cuMemAlloc, cuMemAllocAsync and PyTorch's caching allocator."""

import argparse
import importlib
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
NO_GPU = 3


def sample_trace() -> str:
    """The temporaries of a 12-layer transformer, for 20 requests of varying length."""
    lengths = random.Random(1)
    lines = []
    for _ in range(20):
        tokens = lengths.randint(16, 2048)
        hidden = tokens * 768 * 4
        layer = [f"a qkv {3 * hidden}", f"a scores {12 * tokens * tokens * 4}", f"a mixed {hidden}", "f scores"]
        layer += ["f qkv", f"a wide {4 * hidden}", "f mixed", "f state", f"a state {hidden}", "f wide"]
        lines += [f"a state {hidden}", *layer * 12, "f state", "r"]
    return "\n".join(lines) + "\n"


def measure_pytorch(trace: Path) -> None:
    try:
        cuda = importlib.import_module("torch").cuda
    except ImportError:
        cuda = None
    if not (cuda and cuda.is_available()):
        print("PyTorch: not measured, since this Python has none with CUDA")
        return
    lines = [line.split() for line in trace.read_text().splitlines()]
    steps = [(words[1], max(int(words[2]), 1) if words[0] == "a" else 0) for words in lines if len(words) > 1]
    times = []
    for _ in range(4):
        blocks: dict[str, int] = {}
        start = time.perf_counter()
        for name, size in steps:
            if size:
                blocks[name] = cuda.caching_allocator_alloc(size, 0, 0)
            else:
                cuda.caching_allocator_delete(blocks.pop(name))
        for block in blocks.values():
            cuda.caching_allocator_delete(block)
        cuda.synchronize()
        times.append(time.perf_counter() - start)
    nanoseconds = min(times) * 1e9 / sum(size > 0 for _, size in steps)
    peak = cuda.max_memory_reserved() / cuda.memory_stats()["requested_bytes.all.peak"]
    print(f"{'PyTorch, with Python calls':<28}{nanoseconds:14.0f}{peak:14.2f}")


def compare(trace: Path) -> int:
    bundled = HERE / "bench-gpu"
    status = subprocess.run([bundled if bundled.exists() else HERE / "../../build/bench/bench-gpu", trace]).returncode
    if status == NO_GPU:
        print("The GPU benchmark was skipped: this machine has no GPU.")
        return 0
    if status == 0:
        measure_pytorch(trace)
    return status


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", nargs="?", type=Path, help="default: a made-up transformer's")
    parser.add_argument("--print-sample", action="store_true", help="print that default trace, and stop")
    options = parser.parse_args()
    if options.print_sample:
        print(sample_trace(), end="")
        return 0
    with tempfile.TemporaryDirectory() as folder:
        sample = Path(folder, "sample.trace")
        sample.write_text(sample_trace())
        return compare(options.trace or sample)


if __name__ == "__main__":
    sys.exit(main())
