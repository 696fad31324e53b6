"""device_requests.py SCENARIO asks the CUDA test driver for memory, and prints the results."""

import ctypes
import gc
import sys
from concurrent.futures import ThreadPoolExecutor

MIB = 1 << 20
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxPushCurrent_v2(context)


class Block:
    def __init__(self, size):
        self.address = ctypes.c_uint64()
        self.result = cuda.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(size))

    def __del__(self, free=cuda.cuMemFree_v2):
        if self.result == 0:
            free(self.address)


def at_once():
    cuda.test_cuda_delay(b"cuMemAlloc", 200)
    with ThreadPoolExecutor(6, initializer=cuda.cuCtxPushCurrent_v2, initargs=[context]) as threads:
        return sorted(block.result for block in list(threads.map(Block, [4 * MIB] * 6)))


def after_a_failure():
    cuda.test_cuda_fail(b"cuMemAlloc", 2, 0, 1)
    return at_once()


def pitched():
    address, pitch, size = ctypes.c_uint64(), ctypes.c_size_t(), ctypes.c_size_t
    return [cuda.cuMemAllocPitch_v2(ctypes.byref(address), ctypes.byref(pitch), size(4), size(1 << 15), 4)]


def garbage():
    gc.set_threshold(1 << 30)
    results = set()
    for _ in range(20):
        cycle = [Block(3 * MIB)]
        cycle.append(cycle)
        results.add(cycle[0].result)
    return results


print(*globals()[sys.argv[1]]())
