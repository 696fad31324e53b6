"""The buffer protocol and DLPack, with NumPy."""

import array
import ctypes
import hashlib
import mmap
import weakref

import numpy
import pytest
import tenure

LARGE = 40 << 20  # so that a purge unmaps it


@pytest.fixture
def scope():
    with tenure.assert_no_leaks(), tenure.Scope("test") as made:
        yield made


@pytest.mark.parametrize(
    "consumer",
    [
        numpy.from_dlpack,
        numpy.asarray,
        memoryview,
        lambda buffer: numpy.frombuffer(buffer, "uint8")[1:],
        lambda buffer: numpy.ndarray(LARGE, "uint8", buffer=buffer),
        lambda buffer: numpy.ndarray(LARGE, "uint8", buffer=memoryview(buffer)),
        lambda buffer: (ctypes.c_uint8 * LARGE).from_buffer(buffer),
    ],
)
def test_an_export_shares_memory_and_outlives_its_scope(scope, consumer):
    with tenure.Scope("request", owner=scope) as request:
        buffer = request.allocate(LARGE)
        exported = consumer(buffer)
        exported[-1] = 42
        assert buffer.read(LARGE - 1) == b"*"
        assert buffer.close() is tenure.HELD
    del buffer
    tenure.purge()
    assert exported[-1] == 42 and scope.live_bytes == LARGE
    del exported
    assert scope.live_bytes == 0


def test_a_finished_call_and_an_unused_capsule_hold_nothing(scope):
    buffer = scope.allocate(10, zeroed=True)
    assert hashlib.sha256(buffer).digest() == hashlib.sha256(bytes(10)).digest()
    buffer.__dlpack__()
    buffer.__dlpack__(max_version=(1, 0))
    assert buffer.close() is tenure.RELEASED


@pytest.mark.parametrize("consumer", [numpy.from_dlpack, numpy.asarray])
@pytest.mark.parametrize("dtype", ["float16", numpy.float32, numpy.dtype("int64"), "complex64", bool])
@pytest.mark.parametrize("shape", [(2, -1), (), 3, (0, 4)])
def test_an_array_has_its_dtype_and_shape(scope, consumer, dtype, shape):
    result = consumer(scope.allocate(64).as_array(dtype, shape))
    expected = numpy.empty(64 // numpy.dtype(dtype).itemsize, dtype).reshape(2, -1).shape if shape == (2, -1) else shape
    assert (result.dtype, result.shape) == (dtype, numpy.empty(expected).shape)


@pytest.mark.parametrize(
    ("dtype", "shape", "words"),
    [("float33", None, "no dtype"), ("int32", (3, 2), "needs 24 bytes"), ("int64", None, "do not divide")]
    + [("uint8", shape, "not a shape") for shape in [(-1, -1), (-2,), (0, 1 << 70), (1,) * 65]],
)
def test_a_layout_that_does_not_fit_is_refused(scope, dtype, shape, words):
    with pytest.raises(tenure.Error, match=words):
        scope.allocate(20).as_array(dtype, shape)


def test_read_only_empty_and_copied_exports(scope):
    buffer = scope.allocate(4, zeroed=True)
    frozen = buffer.as_array(readonly=True)
    assert not numpy.from_dlpack(frozen).flags.writeable and memoryview(frozen).readonly
    with pytest.raises(BufferError, match="read-only"):
        frozen.__dlpack__()
    assert numpy.from_dlpack(scope.allocate(0)).size == 0 and bytes(scope.allocate(0)) == b""
    copied = numpy.from_dlpack(buffer, copy=True)
    copied[:] = 1
    assert buffer.read() == bytes(4) and buffer.close() is tenure.RELEASED
    del copied
    assert scope.live_bytes == 0


def test_a_wrapped_array_is_shared_charged_and_kept(scope):
    source = numpy.arange(12, dtype="float32").reshape(3, 4)[1:]
    watcher = weakref.ref(source)
    buffer = scope.wrap(source, name="input")
    back = numpy.from_dlpack(buffer)
    assert numpy.shares_memory(back, source) and (back.dtype, back.shape) == ("float32", (2, 4))
    del source
    assert buffer.close() is tenure.HELD
    assert watcher() is not None and scope.live_bytes == 32
    del back
    assert watcher() is None and scope.live_bytes == 0


@pytest.mark.parametrize(
    "source",
    [bytearray(8), array.array("i", [0, 0]), mmap.mmap(-1, 8), numpy.zeros(1, "i4,f4"), numpy.zeros(2, ">i4")],
)
def test_any_writable_buffer_can_be_wrapped(scope, source):
    scope.wrap(source).fill(1)
    assert memoryview(source).tobytes() == b"\1" * 8


def test_a_wrapped_bytearray_cannot_move_until_it_is_let_go(scope):
    source = bytearray(8)
    with scope.wrap(source), pytest.raises(BufferError):
        source.extend(bytes(1000))
    source.extend(bytes(1000))
    assert scope.wrap(numpy.zeros((0, 3))).nbytes == 0


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (b"abc", "read-only"),
        (numpy.frombuffer(b"abcd", "uint8"), "read-only"),
        (numpy.zeros(8)[::2], "contiguous"),
        (numpy.zeros((2, 3)).T, "contiguous"),
        (numpy.array([None]), "Python objects"),
    ],
)
def test_memory_that_cannot_be_wrapped_is_refused(scope, source, words):
    with pytest.raises(BufferError, match=words):
        scope.wrap(source)


def test_a_refused_wrap_lets_go_of_the_array(scope):
    scope.set_budget(10)
    source = numpy.zeros(100)
    watcher = weakref.ref(source)
    with pytest.raises(tenure.OverBudget):
        scope.wrap(source)
    del source
    assert watcher() is None
