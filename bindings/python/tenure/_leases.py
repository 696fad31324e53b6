"""Leases, and what tenure keeps of a foreign object until it is destroyed."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _native
from ._errors import Closed

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")
Executor = Callable[[Callable[[], object]], object]


class Keeper(Generic[T]):
    """Native code has a reference to it, and calls `post` and `destroy`."""

    def __init__(self, value: T, destructor: Callable[[T], object] | None, executor: Executor | None = None) -> None:
        self.value = value
        self._destructor = destructor
        self._executor = executor

    def post(self, handle: int) -> None:
        if self._executor is not None:
            self._executor(partial(_native.run_destructor, handle))

    def destroy(self, address: int) -> None:
        try:
            if self._destructor is not None:
                self._destructor(self.value)
        finally:
            # A wrapper may outlive the object, and must not keep it.
            del self.value, self._destructor, self._executor


class Lease(Generic[T]):
    """Keeps an object alive until it is released, its `with` block ends, or nothing refers to it any more."""

    handle = 0
    _after_release: Callable[[], object] | None = None

    def __init__(self, raw: tuple[int, int, int, str], keeper: Keeper[Any] | None) -> None:
        self.handle, self._address, self.nbytes, self.space = raw
        self._keeper = keeper

    @property
    def address(self) -> int:
        """The buffer's memory, or the adopted pointer."""
        if not self.handle:
            raise Closed("the lease was released")
        return self._address

    @property
    def value(self) -> T:
        """What was adopted. For anything else, the address."""
        address: Any = self.address
        value: T = address if self._keeper is None else self._keeper.value
        return value

    def release(self) -> None:
        """A second release does no harm."""
        handle, self.handle = self.handle, 0
        if handle:
            try:
                _native.lease_release(handle)
            finally:
                if self._after_release:
                    self._after_release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():
            self.release()

    def __reduce__(self) -> str:
        raise TypeError("a lease cannot be copied; take another")
