"""Scopes, and what they own. They only translate: the rules are libtenure's."""

from __future__ import annotations

import builtins
import contextlib
import ctypes
import operator
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypedDict, TypeVar

from . import _native, _proofs
from ._arrays import Array, Exportable, check_fit, contiguous, import_memory, wait_for_queued_work
from ._errors import InvalidArgument
from ._layouts import Shape, make_layout
from ._leases import Executor, Keeper, Lease
from ._native import handle_of
from ._reports import UNLIMITED, Report, State, limit_or_none, make_report
from ._values import (
    Access,
    BufferFlags,
    BufferInfo,
    CloseResult,
    Overflow,
    Side,
    Size,
    Usage,
    WorkspaceInfo,
)
from ._witness import can_be_watched

if TYPE_CHECKING:
    from typing_extensions import Buffer as SupportsBuffer
    from typing_extensions import Self, Unpack

T = TypeVar("T")
Budget = Size | Mapping[str, Size] | None


class BufferOptions(TypedDict, total=False):
    """The keywords of `allocate` and `derive`."""

    name: str | None
    space: str
    """One of "host", "pinned" and "cuda:N"."""
    zeroed: bool
    alignment: Size
    long_lived: bool
    mirrored: bool
    """A device buffer with a second side in host memory. A lease refreshes the side that it asks for."""
    pinned_mirror: bool
    encoded: bool
    """It has a length of its own, which `set_encoding` sets."""
    stream: Stream | None
    """The memory is taken and given back in this stream's order."""


def handle_or_zero(thing: _native.Handle | None) -> int:
    return 0 if thing is None else handle_of(thing)


class Owner(_native.Handle):
    """What scopes and objects share. What an object makes is a part of it, and is closed with it."""

    if TYPE_CHECKING:
        # The extension has these for speed, and makes whatever type `install` gave it.

        def allocate(self, size: Size, **options: Unpack[BufferOptions]) -> Buffer:
            """A buffer that this owns."""

        def _derive(self, size: Size, **options: Unpack[BufferOptions]) -> Buffer: ...

    @classmethod
    def borrow(cls, handle: int) -> Self:
        """A wrapper for a handle from the C API or a report. Dropping it closes nothing."""
        wrapper = cls.__new__(cls)
        wrapper._handle = _native.size(handle)
        return wrapper

    def _own(self, handle: int, owner: Owner) -> Self:
        self._handle = handle
        _native.set_owner(self, owner)
        self._owns = True
        return self

    def _made(self, kind: type[_Made], handle: int) -> _Made:
        return kind.__new__(kind)._own(handle, self)

    @property
    def state(self) -> State:
        return State(_native.state(self.handle))

    @property
    def closed(self) -> bool:
        return self.state is not State.OPEN

    @property
    def scope(self) -> Scope:
        """The scope that this is in now. The process scope is in itself."""
        handle = _native.scope_of(self.handle)
        above, seen = self._owner, set()
        # Moves through the C API pass the wrappers by, so their owners may be out of date.
        while above is not None and above.handle != handle and above not in seen:
            seen.add(above)
            above = above._owner
        if isinstance(above, Scope) and above.handle == handle:
            return above
        return _PROCESS if handle in (0, _PROCESS.handle) else Scope.borrow(handle)

    def why(self) -> Report:
        """Every chain of holders that keeps this, or a scope's members, alive."""
        return _proofs.with_remarks(make_report(_native.why(self.handle)))

    def list(self) -> Report:
        """Everything alive that this owns, oldest first."""
        return make_report(_native.list_members(self.handle))

    def describe(self) -> Report:
        return make_report(_native.describe(self.handle))

    def unload(self, timeout: float = 0) -> None:
        """Closes, waits up to `timeout` seconds for the holds to end, and gives cached memory back to the system.

        An adopted object with a size and no destructor must also have died. If not, StillHeld names what holds it.
        """
        _proofs.unload(self.handle, timeout)

    def move_to(self, owner: Owner) -> None:
        """Gives this, with its parts, to a new owner. Its address and holds stay."""
        _native.move(self.handle, handle_of(owner))
        _native.set_owner(self, owner)

    def reserve(self, size: Size, space: str = "host") -> Object:
        """Claims budget before an engine allocates. Pass the result to `adopt`, or close it."""
        return self._made(Object, _native.reserve(self.handle, _native.space_parse(space), size, _native.here()))

    def adopt(
        self,
        value: T,
        destructor: Callable[[T], object] | None = None,
        *,
        name: str | None = None,
        type: str | None = None,
        size: Size = 0,
        space: str = "host",
        reservation: Object | None = None,
        executor: Executor | None = None,
    ) -> Adopted[T]:
        """Takes over a Python object, or a pointer as an int or from ctypes. After a failure it is still yours.

        Once it is closed and unheld, `destructor(value)` runs, by default `value.close()` if there is one, and tenure
        drops its reference. An `executor`, such as `loop.call_soon_threadsafe`, is given that work instead.
        """
        if destructor is None and hasattr(value, "close"):
            destructor = operator.methodcaller("close")
        for callback in (destructor, executor):
            if callback is not None and not callable(callback):
                raise TypeError(f"a destructor or executor must be callable, not {builtins.type(callback).__name__}")
        is_pointer = isinstance(value, (ctypes.c_void_p, ctypes._Pointer))
        is_mortal = (
            destructor is None
            and executor is None
            and not is_pointer
            and can_be_watched(value)
            and _native.size(size) > 0
        )
        keeper = (_proofs.MortalKeeper if is_mortal else Keeper)(value, destructor, executor)
        type = type or ("pointer" if isinstance(value, int) else builtins.type(value).__name__)
        details = type, name, _native.space_parse(space), False, size, handle_or_zero(reservation)
        handle = _native.take_over(self.handle, _address_of(value), keeper, is_mortal or executor is not None, *details)
        if isinstance(keeper, _proofs.MortalKeeper):
            _proofs.register(handle, keeper)
        adopted: Adopted[T] = self._made(Adopted, handle)
        adopted._keeper = keeper
        return adopted

    def wrap(self, source: object, *, name: str | None = None) -> Buffer:
        """A buffer over the memory of a writable, C-contiguous array, through DLPack or the buffer protocol.

        There is no copy. The memory is charged here, and kept alive until the buffer is destroyed.
        """
        address, space, layout, kept = import_memory(source)
        if space.startswith("cuda:"):
            # The producer has put its work ahead of the default stream's.
            with _PROCESS.wrap_stream(0, space) as stream:
                stream.synchronize()
        details = None, name, _native.space_parse(space), True, layout.nbytes, 0
        buffer = self._made(Buffer, _native.take_over(self.handle, address, Keeper(kept, None), False, *details))
        buffer._layout = layout
        return buffer

    def create_stream(self, device: str = "cuda:0") -> Stream:
        return self._made(Stream, _native.stream_create(self.handle, _native.space_parse(device), _native.here()))

    def wrap_stream(self, cuda_stream: int, device: str = "cuda:0") -> Stream:
        """Names a CUstream, such as `torch.cuda.Stream.cuda_stream`. It stays yours. Zero is the default stream."""
        space = _native.space_parse(device)
        return self._made(Stream, _native.stream_wrap(self.handle, space, cuda_stream, _native.here()))

    def __repr__(self) -> str:
        return f"<tenure.{type(self).__name__}: {self.describe() if self.handle else 'not made'}>"


_Made = TypeVar("_Made", bound=Owner)


def _address_of(value: object) -> int:
    if isinstance(value, (ctypes.c_void_p, ctypes._Pointer)):
        return ctypes.cast(value, ctypes.c_void_p).value or 0
    if value is None:
        raise InvalidArgument("None cannot be adopted")
    return value if isinstance(value, int) else id(value)


class Scope(Owner):
    """Owns objects and other scopes, and closes them when it is closed. By default it belongs to the process scope.

    `budget` is a size for host memory, or a size for each space, as in `{"host": "1G", "cuda:0": "8G"}`.
    """

    def __init__(self, name: str | None = None, *, owner: Owner | None = None, budget: Budget = None) -> None:
        limits = _limits(budget)
        owner = _PROCESS if owner is None else owner
        self._start(_native.scope_create(handle_of(owner), name, _native.here()), owner, limits)

    def _start(self, handle: int, owner: Owner, limits: dict[int, int]) -> None:
        self._own(handle, owner)
        for space, limit in limits.items():
            _native.set_budget(handle, space, limit)

    @staticmethod
    def process() -> Scope:
        """The root of the tree. It cannot be closed."""
        return _PROCESS

    @property
    def live_bytes(self) -> int:
        """In all spaces, with descendants and what is closed but held. Zero once the scope is destroyed."""
        return _native.live_bytes(self.handle)

    def usage(self, space: str = "host") -> Usage:
        count, live, peak, limit = _native.scope_usage(self.handle, _native.space_parse(space))
        return Usage(count, live, peak, limit_or_none(limit))

    def set_budget(self, size: Size | None, space: str = "host") -> None:
        """None is no limit. A budget below the present use frees nothing; it refuses more."""
        _native.set_budget(self.handle, _native.space_parse(space), UNLIMITED if size is None else size)

    def seal(self, sealed: bool = True) -> None:
        """A sealed scope refuses new members."""
        _native.seal(self.handle, bool(sealed))


def _limits(budget: Budget) -> dict[int, int]:
    sizes = {} if budget is None else budget if isinstance(budget, Mapping) else {"host": budget}
    return {_native.space_parse(space): _native.size(size) for space, size in sizes.items()}


_PROCESS = Scope.borrow(_native.process_scope())


class Workspace(Scope):
    """A scope for loops, whose buffers are cut from one block of at least `size` bytes."""

    def __init__(
        self,
        name: str | None = None,
        *,
        owner: Owner | None = None,
        budget: Budget = None,
        size: Size = 0,
        space: str = "host",
        overflow: Overflow = Overflow.GROW,
        learning_cycles: int = 0,
        stream: Stream | None = None,
    ) -> None:
        limits = _limits(budget)
        owner = _PROCESS if owner is None else owner
        self._space = _native.space_parse(space)
        options = name, self._space, Overflow(overflow).value, size, learning_cycles, handle_or_zero(stream)
        self._start(_native.workspace_create(handle_of(owner), *options), owner, limits)

    def reset(self) -> CloseResult:
        """Ends a cycle, and closes its buffers. HELD if one lives on; the next cycle then gets another block."""
        return CloseResult(_native.workspace_reset(self.handle))

    def info(self) -> WorkspaceInfo:
        return WorkspaceInfo(*_native.workspace_inspect(self.handle))


class Object(Owner):
    """A buffer, an adopted object, a stream or a reservation."""

    _keeper: Keeper[Any] | None = None

    def lease(
        self, access: Access = Access.READ_WRITE, *, side: Side = Side.OWN, stream: Stream | None = None
    ) -> Lease[Any]:
        """Keeps this alive, and gives its address. With a stream, it lasts until the work queued meanwhile ends."""
        raw = _native.lease_with(self.handle, Access(access).value, Side(side).value, handle_or_zero(stream), 0)
        return Lease(raw, self._keeper)

    def retain(self, target: Object) -> None:
        """Keeps `target` alive until this has been destroyed. Retains are counted."""
        _native.retain(self.handle, handle_of(target))

    def unretain(self, target: Object) -> None:
        _native.unretain(self.handle, handle_of(target))

    def derive(self, size: Size, **options: Unpack[BufferOptions]) -> Buffer:
        """A buffer in the scope that this is in now."""
        scope, buffer = self.scope, self._derive(size, **options)
        _native.set_owner(buffer, scope)
        return buffer


class Adopted(Object, Generic[T]):
    """A foreign object. `lease().value` gives it."""

    if TYPE_CHECKING:

        def lease(self, access: Access = ..., *, side: Side = ..., stream: Stream | None = ...) -> Lease[T]: ...


class Stream(Object):
    """A CUDA stream. Closing it lets queued work finish."""

    @property
    def cuda_stream(self) -> int:
        with self.lease(Access.READ) as lease:
            return lease.address

    def synchronize(self) -> None:
        _native.stream_synchronize(self.handle)

    def wait_for(self, earlier: Stream) -> None:
        """Later work on this stream starts after the work that `earlier` has now. It does not block."""
        _native.stream_wait(self.handle, handle_of(earlier))


class Buffer(Object, Exportable):
    """Bytes in one memory space. `memoryview`, `numpy.from_dlpack` and `torch.from_dlpack` take it with no copy."""

    @property
    def _buffer(self) -> Buffer:
        return self

    def _temporary_copy(self, space: str, temporaries: contextlib.ExitStack) -> Buffer:
        copy = temporaries.enter_context(self.derive(self.nbytes, name="DLPack copy", space=space))
        if BufferFlags.MIRRORED not in self.info().flags:  # which waits by itself
            wait_for_queued_work(self.handle)
        copy.copy_from(self)
        return copy

    def _temporary_stream(self, cuda_stream: int, space: str, temporaries: contextlib.ExitStack) -> int:
        # It is the process's, so that it stays open for as long as the lease.
        process = Owner.borrow(_native.process_scope())
        return temporaries.enter_context(process.wrap_stream(cuda_stream, space)).handle

    def as_array(
        self, dtype: object = "uint8", shape: Shape | None = None, *, readonly: bool = False, side: Side = Side.OWN
    ) -> Array:
        """The same bytes with a dtype and a shape. `dtype` is a name such as "float32", or NumPy's or PyTorch's."""
        length = self.nbytes
        layout = make_layout(dtype, shape, length)
        check_fit(layout, length)
        return Array(self, layout, readonly, Side(side))

    def info(self) -> BufferInfo:
        space, flags, *rest = _native.buffer_inspect(self.handle)
        return BufferInfo(space, BufferFlags(flags), *rest)

    @property
    def nbytes(self) -> int:
        return _native.buffer_inspect(self.handle)[2]

    @property
    def space(self) -> str:
        return _native.buffer_inspect(self.handle)[0]

    def view(self, offset: Size, size: Size, *, name: str | None = None) -> Buffer:
        """A buffer over a range of this one, which it retains. It joins this one's scope."""
        return self.scope._made(Buffer, _native.view(0, self.handle, offset, size, name, _native.here()))

    def read(self, offset: Size = 0, size: Size | None = None) -> bytes:
        """A copy of the bytes, by default up to the end."""
        length = self.nbytes
        wanted = max(length - _native.size(offset), 0) if size is None else _native.size(size)
        if wanted > length:
            self.view(offset, wanted).close()  # for its error, before memory is spent on the result
        target = bytearray(wanted)
        self.read_into(target, offset)
        return bytes(target)

    def read_into(self, target: SupportsBuffer, offset: Size = 0) -> None:
        with contiguous(target, writable=True) as view:
            _native.read(self.handle, offset, _native.address_of(view), view.nbytes)

    def write(self, data: SupportsBuffer, offset: Size = 0) -> None:
        with contiguous(data, writable=False) as view:
            _native.write(self.handle, offset, _native.address_of(view), view.nbytes)

    def fill(self, byte: int, *, stream: Stream | None = None) -> None:
        _native.fill(self.handle, byte, handle_or_zero(stream))

    def copy_from(self, source: Buffer, *, stream: Stream | None = None) -> None:
        """Copies all of `source`, from any space, to the start of this buffer."""
        _native.copy(self.handle, handle_of(source), handle_or_zero(stream))

    def copy_range(
        self, offset: Size, source: Buffer, source_offset: Size, size: Size, *, stream: Stream | None = None
    ) -> None:
        _native.copy_range(self.handle, offset, handle_of(source), source_offset, size, handle_or_zero(stream))

    def set_encoding(self, length: Size, decoded_bytes: Size = 0, encoding: int = 0) -> None:
        """Sets the length of an encoded buffer. The other two are yours to interpret."""
        _native.set_encoding(self.handle, length, decoded_bytes, encoding)

    def collect(self) -> int:
        """Gives the memory back but keeps the buffer, until `restore`. Returns the bytes that it freed."""
        return _native.collect(self.handle)

    def restore(self) -> None:
        """Gives a collected buffer memory again, with undefined contents."""
        _native.restore(self.handle)
