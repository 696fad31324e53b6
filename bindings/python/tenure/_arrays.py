"""The buffer protocol and DLPack. Each export has a lease, until its consumer lets go."""

from __future__ import annotations

import contextlib
from typing import Any, Protocol

from . import _native
from ._errors import InvalidArgument, OutOfRange
from ._layouts import BYTE, CPU, Device, Layout, device_of, space_of
from ._leases import Lease
from ._values import Access, BufferFlags, Side

# DLPack's numbers for CUDA streams.
_NO_STREAM, _DEFAULT_STREAM, _PER_THREAD_STREAM = -1, 1, 2
# A consumer knows nothing of what tenure has queued, so the producer must order it.
_AFTER_QUEUED_WORK = 1
_MIRRORED = int(BufferFlags.MIRRORED)
_READ, _READ_WRITE, _HOST, _DEVICE = (each.value for each in (Access.READ, Access.READ_WRITE, Side.HOST, Side.DEVICE))


def check_fit(layout: Layout, length: int) -> None:
    if layout.nbytes > length:
        raise OutOfRange(f"the shape {layout.shape} needs {layout.nbytes} bytes, and the buffer has {length}")


def wait_for_queued_work(handle: int) -> None:
    Lease(_native.lease_with(handle, _READ, 0, 0, _AFTER_QUEUED_WORK), None).release()


class Source(Protocol):
    """What an export needs of the buffer behind it. What it makes for the export is closed with `temporaries`."""

    @property
    def handle(self) -> int: ...

    @property
    def space(self) -> str: ...

    def _temporary_copy(self, space: str, temporaries: contextlib.ExitStack) -> Source: ...

    def _temporary_stream(self, cuda_stream: int, space: str, temporaries: contextlib.ExitStack) -> int: ...


class Exportable(_native.Exporter):
    _layout: Layout | None = None  # for plain bytes
    _readonly = False
    _prefers_host = False

    @property
    def _buffer(self) -> Source:
        raise NotImplementedError

    def _whereabouts(self) -> tuple[Device, bool]:
        """Where it is exported by default, and whether it has bytes on the host."""
        space, flags = _native.buffer_inspect(self._buffer.handle)[:2]
        device = device_of(space)
        return CPU if self._prefers_host else device, device == CPU or bool(flags & _MIRRORED)

    def _leased(self, buffer: Source, device: Device, stream: int = 0) -> tuple[Any, Lease[int]]:
        """An array of the extension, and the lease that it has."""
        access, side = _READ if self._readonly else _READ_WRITE, _HOST if device == CPU else _DEVICE
        lease: Lease[int] = Lease(_native.lease_with(buffer.handle, access, side, stream, _AFTER_QUEUED_WORK), None)
        try:
            shape: tuple[int, ...]
            if self._layout is None:
                dtype, shape = BYTE, (lease.nbytes,)
            else:
                check_fit(self._layout, lease.nbytes)
                dtype, shape = self._layout
            export = _native.export_read_only if self._readonly else _native.export_writable
            return export(lease.address if all(shape) else 0, shape, dtype, device, lease), lease
        except BaseException:
            lease.release()
            raise

    def _leased_with_temporaries(self, device: Device, stream: int | None, copy: bool) -> Any:
        buffer, space = self._buffer, space_of(device)
        with contextlib.ExitStack() as temporaries:
            if copy:
                buffer = buffer._temporary_copy(space, temporaries)
            ordered = 0
            if device != CPU and stream != _NO_STREAM:
                # The default stream and a thread's own wait for each other.
                cuda_stream = 0 if stream is None or stream in (_DEFAULT_STREAM, _PER_THREAD_STREAM) else stream
                ordered = buffer._temporary_stream(cuda_stream, space, temporaries)
            array, lease = self._leased(buffer, device, ordered)
            lease._after_release = temporaries.pop_all().close
            return array

    def _export(self, consumer_keeps_only_self: bool) -> Any:
        if not self._whereabouts()[1]:
            raise BufferError(f"the buffer is in {self._buffer.space} memory; use DLPack, `read` or a mirror")
        array = self._leased(self._buffer, CPU)[0]
        if consumer_keeps_only_self:
            self._kept = array
        return array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        # NumPy tries the buffer protocol first and hides its failure, which this brings out.
        view = memoryview(self)
        return __import__("numpy").array(view, dtype=dtype, copy=copy)

    def __dlpack_device__(self) -> Device:
        return self._whereabouts()[0]

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: Device | None = None,
        copy: bool | None = None,
    ) -> Any:
        own, has_host_side = self._whereabouts()
        device = own if dl_device is None else (int(dl_device[0]), dl_device[1])
        if device not in (own, CPU):
            raise BufferError(f"a buffer in {self._buffer.space} memory cannot go to the DLPack device {device}")
        if device == CPU and not has_host_side:
            if copy is False:
                raise BufferError(f"a buffer in {self._buffer.space} memory gets to the host only as a copy")
            copy = True
        if self._readonly and (max_version is None or max_version[0] < 1):
            raise BufferError("this consumer's version of DLPack has no read-only arrays")
        if copy or device != CPU:
            array = self._leased_with_temporaries(device, stream, bool(copy))
        else:
            array = self._leased(self._buffer, CPU)[0]
        capsule = array.__dlpack__(max_version=max_version)
        if copy:
            _native.mark_copied(capsule)
        return capsule


class Array(Exportable):
    """A buffer with a dtype and a shape, for `from_dlpack` and `memoryview`. It has no lease of its own."""

    def __init__(self, buffer: Source, layout: Layout, readonly: bool, side: Side) -> None:
        self._source, self._layout, self._readonly, self._prefers_host = buffer, layout, readonly, side is Side.HOST
        sides = {Side.HOST: self._whereabouts()[1], Side.DEVICE: device_of(buffer.space) != CPU}
        if not sides.get(side, True):
            raise InvalidArgument(f"the buffer is in {buffer.space} memory, and has no {side.name.lower()} side")

    @property
    def _buffer(self) -> Source:
        return self._source


def contiguous(data: Any, *, writable: bool) -> memoryview:
    view = memoryview(data)
    if not view.c_contiguous:
        raise BufferError("the array is not C-contiguous")
    if writable and view.readonly:
        raise BufferError("the array is read-only")
    return view


def import_memory(source: Any) -> tuple[int, str, Layout, object]:
    """The address, space and layout of `source`, and what keeps its memory alive."""
    if hasattr(source, "__dlpack__"):
        try:
            return _import_dlpack(source)
        except BufferError as error:
            # DLPack has no records and no foreign byte order, and the buffer protocol does.
            try:
                view = contiguous(source, writable=True)
            except (TypeError, ValueError):
                raise error from None
    else:
        view = contiguous(source, writable=True)
    if "O" in "".join(view.format.split(":")[::2]):
        raise BufferError("the array has Python objects in it")
    return _native.address_of(view), "host", Layout(BYTE, (view.nbytes,)), view


def _import_dlpack(source: Any) -> tuple[int, str, Layout, object]:
    on_device = space_of(source.__dlpack_device__()).startswith("cuda:")
    stream = _DEFAULT_STREAM if on_device else None
    try:
        capsule = source.__dlpack__(stream=stream, max_version=(1, 1), copy=False)
    except TypeError:
        capsule = source.__dlpack__(stream=stream)
    address, shape, dtype, device, kept = _native.import_array(capsule)
    return address, space_of(device), Layout(dtype, tuple(shape)), kept
