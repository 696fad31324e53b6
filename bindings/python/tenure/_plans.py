"""Plans: where each buffer of a computation goes, and how much every memory space needs."""

from __future__ import annotations

import enum
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from . import _native
from ._errors import Busy, InvalidArgument
from ._native import handle_of
from ._objects import Buffer, Object, Owner, Scope
from ._values import Size, milliseconds

_INPUT, _OUTPUT, _VIEW = 1, 2, 4


class Fit(enum.Enum):
    FITS = 0
    PROVEN_NOT_TO_FIT = 1
    NOT_FOUND_IN_TIME = 2


@dataclass(frozen=True)
class Need:
    """Of one slot. A slot that shares the allocation of `first_slot` has no bytes or chunks of its own."""

    fit: Fit
    status: str | None
    """How the latest `reserve` went for this slot, such as "OK" or "OVER_BUDGET". None before any."""
    space: str
    first_slot: int
    optimal: bool
    chunk_count: int
    required_bytes: int
    lower_bound_bytes: int
    reused_bytes: int
    refused_bytes: int


@dataclass(frozen=True)
class Place:
    first_slot: int
    chunk: int
    offset: int
    buffer: Buffer | None
    """The chunk, once the plan is reserved."""


class ChunkAllocator(Protocol):
    """Memory of your own for a slot, such as an engine's."""

    def allocate(self, size: int, /) -> int | None:
        """An address, or None if there is no room."""

    def free(self, address: int, /) -> object: ...


class _Chunks:
    """What native code calls for a ChunkAllocator. It stays alive while it has a chunk out."""

    in_use: list[_Chunks] = []

    def __init__(self, allocator: ChunkAllocator) -> None:
        self._allocator = allocator

    def allocate(self, size: int) -> int:
        address = _native.size(self._allocator.allocate(size) or 0)
        if address:
            self.in_use.append(self)
        return address

    def destroy(self, address: int) -> None:
        self.in_use.remove(self)
        self._allocator.free(address)


class Arena(Object):
    """Owns the chunks of the plans that are reserved in it. It only grows, until it is closed."""

    def __init__(self, name: str | None = None, *, owner: Owner | None = None) -> None:
        owner = Scope.process() if owner is None else owner
        self._own(_native.arena_create(handle_of(owner), name, _native.here()), owner)


class Plan:
    """Add slots, then buffers or the nodes of a graph; solve; and reserve. Each `add_` returns the new index."""

    def __init__(self) -> None:
        self._plan = _native.plan_create()
        self._lock = threading.Lock()
        self._slots: list[_Chunks | None] = []

    def _call(self, function: Any, *arguments: object) -> Any:
        if not self._lock.acquire(blocking=False):
            raise Busy("another call is using this plan")
        try:
            return function(self._plan, *arguments)
        finally:
            self._lock.release()

    def add_slot(
        self,
        space: str = "host",
        *,
        capacity: Size = 0,
        max_chunk: Size = 0,
        allocator: ChunkAllocator | None = None,
    ) -> int:
        """Something that memory is wanted for. Slots of one space and allocator share one allocation."""
        chunks = None
        if allocator is not None:
            # Arenas tell allocators apart by this object, also from one plan to the next.
            known = (found for found in (*self._slots, *_Chunks.in_use) if found and found._allocator is allocator)
            chunks = next(known, None) or _Chunks(allocator)
        index: int = self._call(_native.plan_add_slot, _native.space_parse(space), capacity, max_chunk, chunks)
        self._slots.append(chunks)
        return index

    def add_buffer(
        self, size: Size, lower: int, upper: int, *, name: str | None = None, slot: int = 0, alignment: Size = 0
    ) -> int:
        """A buffer that lives from the time `lower` until just before `upper`."""
        index: int = self._call(_native.plan_add_buffer, lower, upper, slot, name, size, alignment)
        return index

    def add_node(
        self,
        size: Size,
        sources: Sequence[int] = (),
        *,
        name: str | None = None,
        slot: int = 0,
        alignment: Size = 0,
        input: bool = False,
        output: bool = False,
        in_place: Iterable[int] = (),
        view_of: int | None = None,
        view_offset: Size = 0,
    ) -> int:
        """A tensor, computed from earlier nodes. It may overwrite those of its sources that are in `in_place`."""
        overwritable = set(in_place)
        if not overwritable.issubset(sources[:32]):
            raise InvalidArgument("in_place may name only nodes among the first 32 sources")
        mask = sum(1 << at for at, source in enumerate(sources[:32]) if source in overwritable)
        flags = (_INPUT if input else 0) | (_OUTPUT if output else 0) | (0 if view_of is None else _VIEW)
        details = slot, name, size, alignment, mask, flags, view_of or 0, view_offset
        index: int = self._call(_native.plan_add_node, list(sources), *details)
        return index

    def solve(self, time_limit: float = 1, *, threads: int = 0) -> bool:
        """Whether every capacity is met. With a limit of zero seconds, it uses the heuristic alone."""
        self._call(_native.plan_solve, milliseconds(time_limit), threads)
        return all(need.fit is Fit.FITS for need in self.needs())

    def reserve(self, arena: Arena) -> None:
        """Allocates all of the plan or nothing. After OutOfMemory, `needs` tells of every slot."""
        self._call(_native.plan_reserve, handle_of(arena), _native.here())

    def needs(self) -> list[Need]:
        rows = (self._call(_native.plan_get_need, slot) for slot in range(len(self._slots)))
        return [Need(Fit(fit), *rest) for fit, *rest in rows]

    def place(self, index: int) -> Place:
        first_slot, chunk, offset, buffer = self._call(_native.plan_get_place, index)
        return Place(first_slot, chunk, offset, Buffer.borrow(buffer) if buffer else None)

    def __reduce__(self) -> str:
        raise TypeError("a plan cannot be copied")
