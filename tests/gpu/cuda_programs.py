"""Usage: cuda_programs.py SCENARIO [ARGUMENT...]. It finds the driver's functions as the CUDA runtime does."""

import ctypes
import gc
import os
import sys
import time
from ctypes import byref, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

MIB = 1 << 20
FLOAT, BYTE, LAYERED, SPARSE = 0x20, 0x01, 0x01, 0x40
driver = ctypes.CDLL("libcuda.so.1")


def attempt(name: str, *arguments: Any, version: int = 12000) -> int:
    function = c_void_p()
    assert driver.cuGetProcAddress_v2(name.encode(), byref(function), version, c_uint64(0), None) == 0
    assert function.value, name
    return ctypes.CFUNCTYPE(ctypes.c_int)(function.value)(*arguments)


def call(name: str, *arguments: Any, version: int = 12000) -> None:
    assert attempt(name, *arguments, version=version) == 0, name


def make(name: str, *arguments: Any) -> c_void_p:
    made = c_void_p()
    call(name, byref(made), *arguments)
    return made


def enter(device: int) -> None:
    call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", device))


class Volume(ctypes.Structure):
    _fields_ = [("extents", c_size_t * 3), ("format", c_uint), ("channels", c_uint), ("flags", c_uint)]


class Plane(ctypes.Structure):
    _fields_ = [("extents", c_size_t * 2), ("format", c_uint), ("channels", c_uint)]


def used_bytes(device: int) -> int:
    driver.test_cuda_used_bytes.restype = c_uint64
    return int(driver.test_cuda_used_bytes(device))


def first_forms() -> None:
    for device in range(3):
        enter(device)
        make("cuMemAlloc", c_size_t(MIB))
        make("cuArrayCreate", byref(Plane((64, 64), BYTE, 1)))
    call("cuDevicePrimaryCtxReset", 0, version=7000)
    call("cuDevicePrimaryCtxRelease", 1, version=7000)


def arrays() -> None:
    enter(0)
    for keeps in (False, True):
        plain = [
            make("cuArrayCreate", byref(Plane((640, 480), BYTE, 4))),
            make("cuArray3DCreate", byref(Volume((64, 32, 16), FLOAT, 2))),
            make("cuArray3DCreate", byref(Volume((4096, 4096, 0), FLOAT, 4, SPARSE))),
        ]
        levels = make("cuMipmappedArrayCreate", byref(Volume((256, 64, 6), FLOAT, 1, LAYERED)), 8)
        if not keeps:
            call("cuMipmappedArrayDestroy", levels)
            for array in plain:
                call("cuArrayDestroy", array)
    print(used_bytes(0))


def only_mapped() -> None:
    make("cuMemCreate", c_size_t(4 * MIB), (c_uint * 8)(1, 0, 1, 1), c_uint64(0))


def pool(ending: str) -> None:
    enter(0)
    handle = make("cuDeviceGetDefaultMemPool", 0)
    if ending != "default":
        call("cuMemPoolSetAttribute", handle, 4, byref(c_uint64(2**64 - 1)))
    blocks = [make("cuMemAllocAsync", c_size_t(8 * MIB), None) for _ in range(10)]
    for block in blocks[1:]:
        call("cuMemFreeAsync", block, None)
    call("cuCtxSynchronize")
    if ending == "trimmed":
        call("cuMemPoolTrimTo", handle, c_size_t(16 * MIB))
    print(used_bytes(0))
    time.sleep(1)


def captured() -> None:
    enter(0)
    stream = make("cuStreamCreate", 1)
    call("cuStreamBeginCapture", stream, 0)
    make("cuMemAllocAsync", c_size_t(MIB), stream)
    call("cuStreamEndCapture", stream, byref(c_void_p()))


def pinned() -> None:
    enter(0)
    malloc = ctypes.CDLL(None).malloc
    malloc.restype = c_void_p
    for turn in range(40):
        block = make("cuMemHostAlloc", c_size_t(2 * MIB), 0)  # allocated
        ctypes.memset(block, 1, 2 * MIB)
        if turn < 2:
            own = c_void_p(malloc(16 * MIB))
            ctypes.memset(own, 1, 16 * MIB)
            call("cuMemHostRegister", own, c_size_t(16 * MIB), 0)
        if turn == 1:
            call("cuMemHostUnregister", own)
        time.sleep(0.09)


def sizes() -> None:
    free, total, whole = c_size_t(), c_size_t(), c_size_t()
    for device in (0, 1):
        enter(device)
        make("cuMemAlloc", c_size_t(10 * MIB))
        call("cuMemGetInfo", byref(free), byref(total))
        call("cuDeviceTotalMem", byref(whole), device)
        outcomes = [attempt("cuMemAlloc", byref(c_void_p()), c_size_t(size)) for size in (free.value, 1)]
        print(free.value // MIB, total.value // MIB, whole.value // MIB, *outcomes)


def collections_at_a_refusal(library: str) -> None:
    ctypes.CDLL(library)
    enter(0)
    phases: list[str] = []
    gc.set_threshold(10**9)
    gc.callbacks.append(lambda phase, _: phases.append(phase))
    assert attempt("cuMemAlloc", byref(c_void_p()), c_size_t(16 * MIB)) == 2
    print(phases.count("start"))


class TorchCache:
    """Blocks of 2 MiB in segments of 20, with the reports that PyTorch's allocator makes of them."""

    BLOCK, SEGMENT = 2 * MIB, 20 * MIB

    def __init__(self, reports: str) -> None:
        enter(1)
        self.reports = ctypes.CDLL(reports)
        self.segments: list[int] = []
        self.idle: list[int] = []

    def figures(self) -> tuple[c_size_t, c_size_t, int]:
        reserved = len(self.segments) * self.SEGMENT
        return c_size_t(reserved - len(self.idle) * self.BLOCK), c_size_t(reserved), 1

    def take(self) -> int:
        if not self.idle:
            segment = c_void_p()
            if attempt("cuMemAlloc", byref(segment), c_size_t(self.SEGMENT)) or not segment.value:
                self.reports.report_refusal(ctypes.c_int64(self.BLOCK), *self.figures())
                raise MemoryError
            self.segments.append(segment.value)
            self.idle += reversed(range(segment.value, segment.value + self.SEGMENT, self.BLOCK))
        block = self.idle.pop()
        self.reports.report_use(c_void_p(block), ctypes.c_int64(self.BLOCK), *self.figures())
        return block

    def give(self, block: int) -> None:
        self.idle.append(block)
        self.reports.report_use(c_void_p(block), ctypes.c_int64(-self.BLOCK), *self.figures())


def tensors(reports: str, form: str) -> None:
    cache = TorchCache(reports)
    if form in ("idle", "emptied"):
        for block in [cache.take() for _ in range(50)][1:]:
            cache.give(block)
        for segment in cache.segments[1:] if form == "emptied" else []:
            call("cuMemFree", c_void_p(segment))
        time.sleep(1)
    elif form == "refused":
        try:
            while True:
                cache.take()
        except MemoryError:
            pass
    else:
        for _ in range(45):
            scratch = cache.take()
            result = cache.take()  # kept
            cache.give(scratch)
            if form == "fixed":
                cache.give(result)
            time.sleep(0.08)


def worker(reports: str) -> None:
    TorchCache(reports).take()
    make("cuMemHostAlloc", c_size_t(MIB), 0)
    if os.fork() == 0:
        time.sleep(2.2)  # a shorter one that allocates nothing leaves no recording
        sys.exit()
    os.wait()


def onnxruntime_values() -> None:
    import onnxruntime
    import tenure

    with tenure.Scope("inputs") as scope:
        buffer = scope.allocate(4 * MIB, space="cuda:1")
        value = onnxruntime.capi._pybind_state.OrtValue.from_dlpack(buffer.as_array("float32").__dlpack__(), False)
        time.sleep(3.5)
        del value


if __name__ == "__main__":
    call("cuInit", 0)
    globals()[sys.argv[1]](*sys.argv[2:])
    time.sleep(0.4)
    assert driver.test_cuda_violations() == 0
