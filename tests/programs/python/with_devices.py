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
    driver.test_cuda_reset()

    loop = tenure.Workspace("loop", owner=model, space="cuda:0", size="1K")
    assert loop.allocate(8).space == loop.allocate(8, zeroed=True).space == "cuda:0"

tenure.release_context("cuda:1")
assert driver.test_cuda_context_references(1) == 0
assert driver.test_cuda_violations() == 0
