"""The callbacks of one version of a model. They run on tenure's thread."""

import contextlib
import inspect
import itertools
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _native
from ._witness import Witness, collect_garbage, empty_device_caches, large_parts

if TYPE_CHECKING:
    import asyncio

_COLLECT, _END = 1, 3
_GONE, _ALIVE, _CLOSED = 0, 1, 2

LOADED: dict[int, Any] = {}
"""By the number that libtenure knows each by."""
_numbers = itertools.count(1)


@dataclass
class _Unloaded:
    witness: Witness
    identity: int
    parts: list[tuple[str, Witness]]
    was_told: bool = False
    complaint: str = ""


_unloaded: dict[int, _Unloaded] = {}


def identities() -> set[int]:
    """Of the models that are loaded, or that were unloaded and may be alive."""
    return {*map(id, tuple(LOADED.values())), *(one.identity for one in tuple(_unloaded.values()))}


def _words_for(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def _finished(result: Any, loop: "asyncio.AbstractEventLoop | None" = None) -> Any:
    if not inspect.iscoroutine(result):
        return result
    import asyncio  # slow to import, and seldom needed

    if loop is not None and loop.is_running():
        return asyncio.run_coroutine_threadsafe(result, loop).result()
    return asyncio.run(result)


class Recipe:
    def __init__(
        self,
        load: Callable[[], Any | Awaitable[Any]],
        unload: Callable[[Any], object] | None,
        loop: "asyncio.AbstractEventLoop | None",
    ) -> None:
        self._load, self._unload, self._loop = load, unload, loop
        self.error: BaseException | None = None

    def load(self, place: int) -> int:
        self.error = None
        try:
            number = next(_numbers)
            LOADED[number] = _finished(self._load(), self._loop)
            return number
        except BaseException as error:
            _native.write_text(place, _words_for(error).encode(errors="replace"))
            # Their variables have whatever was loaded so far.
            cause: BaseException | None = error
            for _ in range(16):
                if cause is not None:
                    traceback.clear_frames(cause.__traceback__)
                    cause = cause.__cause__ or cause.__context__
            self.error = error
            return 0

    def unload(self, number: int) -> int:
        model = LOADED[number]
        left = _unloaded[number] = _Unloaded(Witness(model), id(model), [])
        del LOADED[number]  # only now, so that another thread's `identities()` always has it
        with contextlib.suppress(Exception):  # they only serve to name a holder
            left.parts = large_parts(model)
        try:
            if self._unload is not None:
                _finished(self._unload(model))
                left.was_told = True
            elif callable(getattr(model, "close", None)):
                _finished(model.close())
                left.was_told = True
        except BaseException as error:
            left.complaint = _words_for(error)
        return bool(left.complaint)

    def check(self, number: int, question: int) -> int:
        left = _unloaded.pop(number, None) if question == _END else _unloaded.get(number)
        if left is None:
            return _GONE
        left.witness.is_alive()
        collect_garbage() if question == _COLLECT else empty_device_caches()
        return _GONE if not left.witness.is_alive() else _CLOSED if left.was_told else _ALIVE

    def name(self, number: int, place: int) -> int:
        left = _unloaded[number]
        text = left.witness.holder()
        if not text:
            survivor = next(((kind, part) for kind, part in left.parts if part.is_alive()), None)
            text = f"a {survivor[0]} that it had is {survivor[1].holder()}" if survivor else ""
        complaint = f"the unloader raised {left.complaint}" if left.complaint else ""
        _native.write_text(place, "; ".join(filter(None, (text, complaint))).encode(errors="replace"))
        return _GONE
