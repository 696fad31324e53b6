"""Runs on the CUDA test driver."""

import ctypes

import numpy
import pytest
import tenure
from tenure import Access, Direction, Side

driver = ctypes.CDLL("libcuda.so.1")
assert tenure.device_count() == 3

with tenure.assert_no_leaks(), tenure.Scope("model", budget={"cuda:1": "1M"}) as model:
    device = model.allocate(4, space="cuda:1")
    device.write(b"abcd")
    assert (device.__dlpack_device__(), model.live_bytes, model.usage().live_bytes) == ((2, 1), 4, 0)
    with pytest.raises(tenure.OverBudget):
        model.allocate("1M", space="cuda:1")
    with pytest.raises(BufferError, match="cuda:1"):
        memoryview(device)
    assert numpy.from_dlpack(device, device="cpu").tobytes() == b"abcd"
    assert tenure.traffic("cuda:1", Direction.TO_DEVICE).bytes == 4
    with model.wrap(device) as imported:
        assert (imported.space, imported.read()) == ("cuda:1", b"abcd")
    assert numpy.from_dlpack(model.allocate(4, space="pinned", zeroed=True)).sum() == 0

    mirror = model.allocate(4, space="cuda:0", mirrored=True)
    host = numpy.from_dlpack(mirror.as_array(side=Side.HOST))
    host[:] = 5
    with pytest.raises(tenure.Busy):
        mirror.__dlpack__()
    del host
    mirror.lease(Access.READ, side=Side.DEVICE).release()
    assert tenure.BufferFlags.DEVICE_IS_CURRENT in mirror.info().flags and bytes(mirror) == b"\5" * 4

    # The consumer lets go while its stream still has work.
    stream, other = model.create_stream("cuda:1"), model.create_stream("cuda:1")
    busy, used = model.allocate(4, space="cuda:1"), model.allocate(4, space="cuda:1")
    driver.test_cuda_hold_streams(1)
    capsule = used.__dlpack__(stream=stream.cuda_stream)
    busy.fill(1, stream=stream)
    del capsule
    assert used.close() is tenure.HELD
    other.wait_for(stream)
    other.synchronize()
    stream.synchronize()
    used.unload(60)

    # The producer orders its queued work before the consumer's: on the host, on a stream, and for a copy.
    source, pinned = model.allocate(4, space="cuda:1"), model.allocate(4, space="pinned")
    source.fill(7, stream=stream)
    pinned.copy_from(source, stream=stream)
    assert numpy.from_dlpack(pinned).tolist() == [7] * 4
    source.fill(8, stream=stream)
    assert numpy.from_dlpack(source, device="cpu").tolist() == [8] * 4
    for byte, (number, consumer) in enumerate([(other.cuda_stream, other), (2, model.wrap_stream(0, "cuda:1"))]):
        source.fill(byte, stream=stream)
        capsule = source.__dlpack__(stream=number)
        pinned.copy_from(source, stream=consumer)
        consumer.synchronize()
        assert pinned.read() == bytes([byte] * 4)
        del capsule
        assert "waiting for queued work" in source.why()
        consumer.synchronize()

    contents = ctypes.pythonapi.PyCapsule_GetPointer
    contents.argtypes, contents.restype = [ctypes.py_object, ctypes.c_char_p], ctypes.POINTER(ctypes.c_uint64)
    for copy, flags in [(None, 0), (True, 2)]:
        capsule = pinned.__dlpack__(max_version=(1, 1), copy=copy)
        assert contents(capsule, b"dltensor_versioned")[3] == flags
        del capsule
    tenure.release_graph_memory()
    driver.test_cuda_reset()

    loop = tenure.Workspace("loop", owner=model, space="cuda:0", size="1K")
    assert loop.allocate(8).space == loop.allocate(8, zeroed=True).space == "cuda:0"

tenure.release_context("cuda:1")
assert driver.test_cuda_context_references(1) == 0
assert driver.test_cuda_violations() == 0
