"""What becomes of objects that nobody closed."""

import functools
import gc
import inspect
import sys
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

from . import _checks as _engine_checks
from . import _native
from ._objects import Owner, Scope
from ._reports import Entry, Report, State

Function = TypeVar("Function", bound=Callable[..., Any])

_MOST_SHOWN = 20
_ENGINES = {"onnxruntime", "torch", "llama_cpp"}
_checks: list["assert_no_leaks"] = []


def on_abandoned(handle: int) -> None:
    """The last reference has gone to a wrapper whose object only the process scope owns."""
    found = Owner.borrow(handle).describe()
    if found.entries[0].state is not State.OPEN:
        return
    _native.abandon(handle)
    for check in _checks:
        check._abandoned[handle] = found
    warnings.warn(f"unclosed {found}", ResourceWarning, stacklevel=2)


# No warning, which a test run may turn into an error.
@functools.cache
def _say_blind() -> None:
    print(_engine_checks.BLIND, file=sys.stderr)


def _everything() -> Report:
    gc.collect()
    _native.drain()
    return Scope.process().list()


class assert_no_leaks:
    """Fails a `with` block or a decorated test that leaves something alive, or leaves it to the garbage collector.

    It sees the whole process, so what other threads make meanwhile counts too. Under `tenure run`, it also sees the
    engines' own objects.
    """

    def __enter__(self) -> None:
        self._before = _everything().entries
        self._abandoned: dict[int, Report] = {}
        _checks.append(self)
        self._mark = _engine_checks.mark()

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        __tracebackhide__ = True
        try:
            after = _everything().entries
        finally:
            _checks.remove(self)
        if failure is None and (leaks := self._leaks(after)):
            raise AssertionError("\n".join(["tenure objects were left alive:", *leaks]))
        if failure is None and self._mark and (alive := _engine_checks.left_alive(self._mark)):
            raise AssertionError(f"the engines' objects were left alive:\n{alive}")
        if not self._mark and _ENGINES & sys.modules.keys():
            _say_blind()

    def _leaks(self, after: tuple[Entry, ...]) -> list[str]:
        if self._before[0].count >= len(self._before):
            # Too many to list, so only their number can be compared.
            more = after[0].count - self._before[0].count
            return [f"{more} more than the {self._before[0].count} at the start"] if more > 0 else []
        old = {entry.handle for entry in self._before}
        new = [entry for entry in after if entry.handle not in old and entry.handle not in self._abandoned]
        leaks = [
            f"{found}, which the garbage collector had to close"
            for handle, found in self._abandoned.items()
            if handle not in old
        ]
        for entry in new[:_MOST_SHOWN]:
            alive = Owner.borrow(entry.handle)
            leaks.append(alive.describe() if entry.state is State.OPEN else alive.why().rstrip())
        unnamed = max(len(new) - _MOST_SHOWN, 0) + after[0].count + 1 - len(after)
        return [*leaks, f"and {unnamed} more"] if unnamed else leaks

    def __call__(self, test: Function) -> Function:
        @functools.wraps(test)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            with assert_no_leaks():
                return test(*arguments, **keywords)

        @functools.wraps(test)
        async def checked_coroutine(*arguments: Any, **keywords: Any) -> Any:
            with assert_no_leaks():
                return await test(*arguments, **keywords)

        return cast(Function, checked_coroutine if inspect.iscoroutinefunction(test) else checked)
