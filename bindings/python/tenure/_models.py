"""More models than fit. It only translates: the rules are libtenure's."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import InvalidArgument, LoadFailed
from ._recipes import LOADED, Recipe, identities
from ._reports import Report, limit_or_none, make_report
from ._values import CloseResult, Size, milliseconds
from ._with_target import clear_target

if TYPE_CHECKING:
    from typing_extensions import Self

Sizes = Size | Mapping[str, Size]

_PINNED, _REPLACES = 1, 2
# Signals are handled only between two calls.
_LONGEST_CALL_MS = 100


@dataclass(frozen=True)
class ModelStats:
    """Of one model or of all, in one space."""

    loaded: int
    """Copies in memory."""
    live_bytes: int
    """What counts against the budget now."""
    unreturned_bytes: int
    """The part of that which failed unloads have left."""
    size_bytes: int
    """As learned so far."""
    peak_bytes: int
    """Of a load."""
    budget_bytes: int | None
    hits: int
    waits: int
    loads: int
    evictions: int
    failures: int
    load_seconds: float
    wait_seconds: float


def _text_of(sizes: Sizes) -> str:
    if isinstance(sizes, Mapping):
        return ",".join(f"{space}={_text_of(size)}" for space, size in sizes.items())
    return sizes if isinstance(sizes, str) else str(_native.size(sizes))


class Models:
    """Loads models on demand, and unloads idle ones to stay under a budget. Close it when you are done.

    `budget` is a size; a share of the container's limit, as in "60%"; or one of those for each space, as in
    `{"host": "2G", "cuda:0": "90%"}`.
    """

    def __init__(self, budget: Sizes, *, name: str | None = None) -> None:
        self._handle = _native.models_create(name, _text_of(budget))
        self._recipes: dict[str, Recipe] = {}

    def add(
        self,
        name: str,
        load: Callable[[], Any],
        unload: Callable[[Any], object] | None = None,
        *,
        size: Sizes | None = None,
        file: str | os.PathLike[str] | None = None,
        pinned: bool = False,
        idle_timeout: float | None = None,
    ) -> None:
        """Loads nothing yet. `load()` and `unload(model)` run on tenure's thread, and may be coroutine functions.

        `unload` defaults to the model's `close`, if it has one. `size` is a first guess; without it, one is made from
        `file`. `idle_timeout` is in seconds.
        """
        self._enter(name, load, unload, size, file, _PINNED if pinned else 0, idle_timeout)

    def replace(
        self,
        name: str,
        load: Callable[[], Any],
        unload: Callable[[Any], object] | None = None,
        *,
        size: Sizes | None = None,
        file: str | os.PathLike[str] | None = None,
        pinned: bool = False,
        idle_timeout: float | None = None,
    ) -> None:
        """Later leases get this version, and the old one is unloaded when its last lease ends. A pin carries over."""
        self._enter(name, load, unload, size, file, _REPLACES | (_PINNED if pinned else 0), idle_timeout)

    def _enter(
        self,
        name: str,
        load: Callable[[], Any],
        unload: Callable[[Any], object] | None,
        size: Sizes | None,
        file: str | os.PathLike[str] | None,
        flags: int,
        idle_timeout: float | None,
    ) -> None:
        if not callable(load) or not (unload is None or callable(unload)):
            raise TypeError(
                f"a loader or unloader must be callable, not {type(unload if callable(load) else load).__name__}"
            )
        loop = None
        if "asyncio" in sys.modules:
            with contextlib.suppress(RuntimeError):
                loop = sys.modules["asyncio"].get_running_loop()
        recipe = Recipe(load, unload, loop)
        guess = "" if size is None else _text_of(size)
        idle_ms = 0 if idle_timeout is None else max(milliseconds(idle_timeout), 1)
        _native.models_add(self._handle, name, recipe, guess, os.fsencode(file or ""), flags, idle_ms)
        self._recipes[name] = recipe

    def lease(self, name: str, *more: str, timeout: float | None = 60) -> ModelLease:
        """For `with` or `async with`, which gives the model for the length of the block.

        Several names give a tuple. They are taken all at once, so that cannot deadlock. After `timeout` seconds it
        raises OverBudget, which says what is in the way, or TimedOut.
        """
        return ModelLease(self, (name, *more), milliseconds(float("inf") if timeout is None else timeout))

    def pin(self, name: str, pinned: bool = True) -> None:
        """Once loaded, a pinned model is not evicted."""
        _native.models_pin(self._handle, name, bool(pinned))

    def unload(self, name: str, timeout: float = 0) -> None:
        """Raises StillHeld, with the cause, unless the model and its memory have gone. A later lease loads it again."""
        _native.models_unload(self._handle, name, milliseconds(timeout))

    def why(self) -> Report:
        """What counts against the budget, and what holds each."""
        return make_report(_native.models_why(self._handle))

    def stats(self, name: str | None = None, space: str = "host") -> ModelStats:
        loaded, live, unreturned, size, peak, budget, hits, waits, loads, evictions, failures, loading, waiting = (
            _native.models_stats(self._handle, name, _native.space_parse(space))
        )
        memory = live, unreturned, size, peak, limit_or_none(budget)
        return ModelStats(loaded, *memory, hits, waits, loads, evictions, failures, loading / 1e9, waiting / 1e9)

    def close(self) -> CloseResult:
        """HELD if a model is still leased, or its loader has stalled. It is unloaded when that ends."""
        result = CloseResult(_native.models_close(self._handle))
        self._recipes.clear()
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        import asyncio  # slow to import, and seldom needed

        await asyncio.to_thread(self.close)

    def __reduce__(self) -> str:
        raise TypeError("Models cannot be copied")

    def __repr__(self) -> str:
        return f"<tenure.Models of {len(self._recipes)}>"


class ModelLease:
    """What `Models.lease` gives. The lease lasts for its block."""

    __slots__ = ("_handle", "_models", "_names", "_site", "_timeout_ms")

    def __init__(self, models: Models, names: tuple[str, ...], timeout_ms: int) -> None:
        self._models, self._names, self._timeout_ms = models, names, timeout_ms
        self._site = _native.here()
        self._handle = 0

    def _request(self, notify: Callable[[int], object] | None) -> list[int]:
        if self._handle:
            raise InvalidArgument("this lease is in use; take another")
        self._handle, numbers = _native.models_request(
            self._models._handle, self._names, self._timeout_ms, self._site, notify
        )
        return numbers

    def _await(self, wait_ms: int) -> list[int]:
        try:
            return _native.models_await(self._handle, wait_ms, len(self._names))
        except LoadFailed as failure:
            recipe = self._models._recipes.get(failure.report.entries[0].name)
            raise failure from recipe.error if recipe else None

    def _release(self) -> None:
        handle, self._handle = self._handle, 0
        if handle:
            _native.models_release(handle)

    def __enter__(self) -> Any:
        numbers = self._request(None)
        try:
            if not numbers:
                clear_target(sys._getframe(1), identities())
            while not numbers:
                numbers = self._await(_LONGEST_CALL_MS)
        except BaseException:
            self._release()
            raise
        return LOADED[numbers[0]] if len(numbers) == 1 else tuple(LOADED[number] for number in numbers)

    def __exit__(self, *exception: object) -> None:
        self._release()

    async def __aenter__(self) -> Any:
        import asyncio

        loop, decided = asyncio.get_running_loop(), asyncio.Event()

        def notify(_: int) -> None:
            try:
                loop.call_soon_threadsafe(decided.set)
            except RuntimeError:  # the loop is closed, so nobody will take the lease
                self._release()

        numbers = self._request(notify)
        try:
            if not numbers:
                clear_target(sys._getframe(1), identities())
                await decided.wait()
                numbers = self._await(0)
        except BaseException:
            self._release()
            raise
        return LOADED[numbers[0]] if len(numbers) == 1 else tuple(LOADED[number] for number in numbers)

    async def __aexit__(self, *exception: object) -> None:
        self._release()
