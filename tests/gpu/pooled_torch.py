"""Usage: pooled_torch.py REPORTS. As much of pool_torch_cuda as a real PyTorch without CUDA can show."""

import ctypes
import sys
import warnings

import pytest
import tenure
import torch
from tenure import _native, _torch_cuda

MIB = 1 << 20
library = ctypes.CDLL(_torch_cuda.LIBRARY)
library.tenure_torch_cuda_alloc.restype = ctypes.c_void_p
scope = tenure.Scope("torch", budget={"cuda:0": "16M"})
_native.pool_torch_cuda(scope.handle)

torch.backends.cudnn.benchmark = True
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    _torch_cuda.fill_gaps(torch)
    assert not torch.backends.cudnn.benchmark
    torch.backends.cudnn.benchmark = True
    assert not torch.backends.cudnn.benchmark
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        assert not torch.backends.cudnn.benchmark
said = [str(warning.message) for warning in caught if warning.category is RuntimeWarning]
assert sum("cudnn.benchmark stays off" in text for text in said) == 3, said
assert sum("between processes" in text for text in said) == 1, said

# The statistics answer only once PyTorch has started a device.
torch.cuda._initialized = True
first, second = (library.tenure_torch_cuda_alloc(ctypes.c_size_t(size * MIB), 0, None) for size in (2, 6))
library.tenure_torch_cuda_free(ctypes.c_void_p(second), ctypes.c_size_t(6 * MIB), 0, None)
assert (torch.cuda.memory_allocated(0), torch.cuda.max_memory_allocated(0)) == (2 * MIB, 8 * MIB)
torch.cuda.reset_peak_memory_stats(0)
library.tenure_private_torch_cuda_empty_cache()
assert (torch.cuda.max_memory_allocated(0), torch.cuda.memory_reserved(0)) == (2 * MIB, 2 * MIB)
torch.cuda._initialized = False

ctypes.CDLL(sys.argv[1]).ask_for_large_tensors(library.tenure_torch_cuda_alloc)
for _ in range(3):
    with pytest.raises(torch.cuda.OutOfMemoryError, match=r"^CUDA out of memory\. tenure: .*cuda:0"):
        torch.empty(32 * MIB, dtype=torch.uint8)
assert torch.ones(4).sum() == 4
