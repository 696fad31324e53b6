"""Usage: on_torch.py CASE. It exits with 3 if this machine cannot run the case."""

from __future__ import annotations

import ctypes
import importlib
import sys
import time
from pathlib import Path
from typing import Any

MIB = 1 << 20
CANNOT_RUN = 3
FIRST_DEVICE = 2  # TENURE_CUDA(0)


def give_up(reason: str) -> None:
    print(reason, flush=True)
    sys.exit(CANNOT_RUN)


def put_on_pool(torch: Any, budget: int) -> None:
    """What tenure.pool_torch_cuda does, without the extension, which is built for one version of Python."""
    library = ctypes.CDLL(str(Path(__file__).parent / "lib" / "libtenure.so.1"))
    library.tenure_process_scope.restype = ctypes.c_uint64
    scope = ctypes.c_uint64(library.tenure_process_scope())
    assert library.tenure_pool_torch_cuda(scope) == 0
    assert library.tenure_set_budget(scope, FIRST_DEVICE, ctypes.c_uint64(budget)) == 0
    importlib.import_module("_torch_cuda").install(torch)


def leak(torch: Any) -> None:
    kept = []
    for _ in range(40):
        scratch = torch.ones(16 * MIB, dtype=torch.uint8, device="cuda")
        kept.append(scratch[: 4 * MIB].clone())
        time.sleep(0.15)
    del scratch
    print("kept", torch.cuda.memory_allocated(), torch.cuda.memory_reserved(), flush=True)
    sys.stdin.readline()


def refusal(torch: Any) -> None:
    try:
        torch.empty(2 << 30, dtype=torch.uint8, device="cuda")
    except torch.cuda.OutOfMemoryError:
        assert torch.ones(8, device="cuda").sum().item() == 8
    else:
        sys.exit("it was not refused")


def convolution(torch: Any) -> None:
    torch.backends.cudnn.benchmark = True
    layer, images = torch.nn.Conv2d(3, 8, 3), torch.rand(4, 3, 64, 64)
    expected = layer(images)
    assert torch.allclose(layer.cuda()(images.cuda()).cpu(), expected, atol=1e-2)
    assert torch.cuda.max_memory_allocated() >= images.numel() * 4


def graph(torch: Any) -> None:
    def work(values: Any) -> Any:
        for _ in range(50):
            values = values + 1
        return values

    start = torch.zeros(4 * MIB, device="cuda")
    work(start)
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        result = work(start)
    start.fill_(2)
    captured.replay()
    assert (result == 52).all().item()
    assert torch.cuda.memory_reserved() <= 160 * MIB, torch.cuda.memory_reserved()


def peers(torch: Any) -> None:
    if torch.cuda.device_count() < 2:
        give_up("it needs two GPUs")
    values = torch.rand(512, 1024, device="cuda:0")
    assert torch.equal(values.t().to("cuda:1").cpu(), values.t().cpu())
    assert torch.equal(values.to("cuda:1").cpu(), values.cpu())


def main() -> None:
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        return give_up("this Python has no PyTorch")
    if not torch.cuda.is_available():
        give_up("this PyTorch has no GPU")
    if sys.argv[1] != "leak":
        put_on_pool(torch, 1 << 30)
    {case.__name__: case for case in (leak, refusal, convolution, graph, peers)}[sys.argv[1]](torch)


if __name__ == "__main__":
    main()
