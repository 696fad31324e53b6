"""Keeps ordinary PyTorch code working under a pluggable allocator, which lacks much of what PyTorch's own has."""

from __future__ import annotations

import ctypes
import warnings
from typing import Any

# The name finds the copy that is loaded already.
LIBRARY = "libtenure.so.1"

WHAT_STILL_RAISES = (
    "Under tenure's pool, PyTorch raises on sharing CUDA tensors between processes, on memory snapshots, and in "
    "torch.compile's 'reduce-overhead' and 'max-autotune' modes. A CUDA graph's memory stays until "
    "tenure.release_graph_memory()."
)

_installed: list[object] = []


def install(torch: Any) -> None:
    """Raises RuntimeError once PyTorch has used a device."""
    if _installed:
        return
    library = ctypes.CDLL(LIBRARY)
    allocator = torch.cuda.memory.CUDAPluggableAllocator(LIBRARY, "tenure_torch_cuda_alloc", "tenure_torch_cuda_free")
    allocator.allocator().set_record_stream_fn(_address_of(library.tenure_torch_cuda_record_stream))
    allocator.allocator().set_reset_fn(_address_of(library.tenure_private_torch_cuda_empty_cache))
    torch.cuda.memory.change_current_allocator(allocator)
    _installed.append(allocator)
    fill_gaps(torch)


def fill_gaps(torch: Any) -> None:
    _answer_for_statistics(torch)
    _keep_benchmark_off(torch)
    warnings.warn(WHAT_STILL_RAISES, RuntimeWarning, stacklevel=4)


def _address_of(function: Any) -> int | None:
    return ctypes.cast(function, ctypes.c_void_p).value


def _answer_for_statistics(torch: Any) -> None:
    """Trainers call memory_allocated and its kin on every run."""
    ask = ctypes.CDLL(LIBRARY).tenure_private_torch_cuda_figures

    def statistics(device: int, resets_peak: bool = False) -> dict[str, Any]:
        figures = (ctypes.c_uint64 * 4)()
        ask(device, resets_peak, figures)
        tensors, pool = ({"all": {"current": figures[at], "peak": figures[at + 1]}} for at in (0, 2))
        return {"allocated_bytes": tensors, "requested_bytes": tensors, "active_bytes": tensors, "reserved_bytes": pool}

    def reset_peak(device: int) -> None:
        statistics(device, resets_peak=True)

    torch._C._cuda_memoryStats = statistics
    torch._C._cuda_resetPeakMemoryStats = reset_peak
    torch._C._cuda_resetAccumulatedMemoryStats = lambda _: None


def _keep_benchmark_off(torch: Any) -> None:
    """cuDNN's search asks the allocator for its largest free block, which raises in the first convolution."""
    cudnn = torch.backends.cudnn
    original = torch._C._set_cudnn_benchmark

    def set_benchmark(wanted: bool) -> None:
        if wanted:
            message = "cudnn.benchmark stays off under tenure's pool, so cuDNN chooses its algorithms by heuristics."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        original(False)

    # cudnn.flags() uses the first, and the attribute the second.
    torch._C._set_cudnn_benchmark = set_benchmark
    attribute = vars(type(cudnn)).get("benchmark")
    if attribute is not None and hasattr(attribute, "setter"):
        attribute.setter = set_benchmark
    set_benchmark(cudnn.benchmark)
