"""seeds.py NAME FOLDER: writes inputs for a fuzz target to start from."""

import random
import sys
from collections.abc import Iterator
from pathlib import Path

import sample_files


def units() -> Iterator[bytes]:
    yield from (b"4096", b"64K", b"1.5 GiB", b"8gb", b"250ms", b"5m", b"2h", b"MemTotal: 12 kB\n", "größe".encode())


def gguf() -> Iterator[bytes]:
    chance = random.Random(0)
    for header in sample_files.gguf_headers():
        yield from (header + bytes(32), header + chance.randbytes(32))


def onnx() -> Iterator[bytes]:
    yield from (graph + b"\0" for graph in sample_files.onnx_graphs())


def c_abi() -> Iterator[bytes]:
    chance = random.Random(0)
    yield from (chance.randbytes(size) for size in range(20, 400, 2))


SEEDS = {
    "units": units,
    "csv": sample_files.buffer_lists,
    "gguf": gguf,
    "onnx": onnx,
    "safetensors": sample_files.hugging_face_folders,
    "c_abi": c_abi,
    "recording": sample_files.recordings,
}

if __name__ == "__main__":
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(SEEDS[sys.argv[1]]()):
        (folder / str(index)).write_bytes(seed)
