"""Usage: on_cuda.py LIBCUDART|driver start|leak|unload|budget. At each step it prints a line, and waits for one."""

from __future__ import annotations

import ctypes
import sys
import time
from ctypes import byref, c_size_t, c_void_p

MIB = 1 << 20
CANNOT_START = 3


class Cuda:
    """The same few calls through the CUDA runtime, or straight to the driver."""

    def __init__(self, library: str) -> None:
        self.is_driver = library == "driver"
        self.library = ctypes.CDLL("libcuda.so.1" if self.is_driver else library)
        context = c_void_p()
        if self.is_driver:
            status = self.library.cuInit(0) or self.library.cuDevicePrimaryCtxRetain(byref(context), 0)
            status = status or self.library.cuCtxSetCurrent(context)
        else:
            status = self.library.cudaFree(None)
        if status:
            print(f"it cannot start on this driver: error {status}", flush=True)
            sys.exit(CANNOT_START)

    def call(self, in_runtime: str, in_driver: str, *arguments: object) -> None:
        name = in_driver if self.is_driver else in_runtime
        if status := getattr(self.library, name)(*arguments):
            sys.exit(f"{name} gave error {status}")

    def allocate(self, size: int) -> c_void_p:
        block = c_void_p()
        self.call("cudaMalloc", "cuMemAlloc_v2", byref(block), c_size_t(size))
        return block

    def free(self, block: c_void_p) -> None:
        self.call("cudaFree", "cuMemFree_v2", block)

    def reset(self) -> None:
        self.call("cudaDeviceReset", "cuDevicePrimaryCtxReset", *([0] if self.is_driver else []))

    def sizes(self) -> tuple[int, int]:
        free, total = c_size_t(), c_size_t()
        self.call("cudaMemGetInfo", "cuMemGetInfo_v2", byref(free), byref(total))
        return free.value, total.value


def step(name: str, *figures: int) -> None:
    print(name, *figures, flush=True)
    sys.stdin.readline()


def main() -> None:
    cuda = Cuda(sys.argv[1])
    if sys.argv[2] == "start":
        return
    step("started", *cuda.sizes())
    if sys.argv[2] == "leak":
        for _ in range(32):
            cuda.free(cuda.allocate(16 * MIB))
            cuda.allocate(8 * MIB)
            time.sleep(0.12)
        step("leaked")
    elif sys.argv[2] == "unload":
        weights = [cuda.allocate(64 * MIB) for _ in range(4)]
        step("loaded")
        for block in weights[1:]:
            cuda.free(block)
        step("freed")
        cuda.reset()
        step("reset")
    else:
        cuda.allocate(cuda.sizes()[0])
        step("filled", *cuda.sizes())


if __name__ == "__main__":
    main()
