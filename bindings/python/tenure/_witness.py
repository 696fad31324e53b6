"""Tells whether an object that tenure has let go of is still alive, and what holds it."""

import contextlib
import gc
import sys
import types
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

from . import _native

_MOST_VISITED = 20_000
_LEAST_PART = 1 << 18
_SHARED = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.CodeType)


def can_be_watched(value: object) -> bool:
    """Python shares its plain values, so their lives tell nothing."""
    is_short = isinstance(value, (str, bytes)) and len(value) <= 4096
    return not (value is None or is_short or isinstance(value, (int, float)))


class Witness:
    """It keeps nothing alive for longer than until it is next asked."""

    def __init__(self, value: object, on_death: Callable[[Any], object] | None = None) -> None:
        self._weak: Callable[[], object] = lambda: None
        self._concealed: object = None
        if can_be_watched(value):
            try:
                self._weak = weakref.ref(value, on_death)
            except TypeError:
                self._concealed = _native.conceal(value)

    def is_alive(self) -> bool:
        if self._concealed is not None and _native.reference_count(self._concealed) == 1:
            self._concealed = None
        return self._concealed is not None or self._weak() is not None

    def holder(self) -> str:
        """Walks the heap. Empty if it has died."""
        concealed, value = self._concealed, self._weak()
        if value is not None:
            concealed = _native.conceal(value)
        del value
        text = "" if concealed is None else _native.name_holder(concealed).decode(errors="replace")
        if text.startswith("uncollected"):
            # Only a cycle refers to it, which this reference has kept from the collector.
            self._concealed = None
        return text


def large_parts(model: object) -> list[tuple[str, Witness]]:
    """The tensors and arrays that a model has, largest first, and then its elements. Any may outlive it."""
    arrays = [
        getattr(sys.modules.get(module), name, None) for module, name in (("torch", "Tensor"), ("numpy", "ndarray"))
    ]
    kinds = tuple(kind for kind in arrays if isinstance(kind, type))
    found: list[tuple[int, object]] = []
    seen, pending = {id(model)}, deque([model] if kinds else [])
    while pending and len(seen) < _MOST_VISITED:
        for part in gc.get_referents(pending.popleft()):
            is_array = issubclass(type(part), kinds)
            if not (is_array or gc.is_tracked(part) or type(part) is dict) or id(part) in seen:
                continue
            seen.add(id(part))
            if is_array:
                with contextlib.suppress(RuntimeError):  # a sparse tensor has no size
                    found.append((part.nbytes, part))
            elif not issubclass(type(part), _SHARED):
                pending.append(part)
    parts = [part for size, part in sorted(found, key=lambda one: -one[0]) if size >= _LEAST_PART]
    if type(model) in (tuple, list, dict):
        parts += gc.get_referents(model)[:64]
    return [(type(part).__name__, Witness(part)) for part in parts if type(part).__weakrefoffset__]


def collect_garbage() -> None:
    gc.collect()
    empty_device_caches()


def empty_device_caches() -> None:
    """PyTorch keeps the device memory of dead tensors for itself."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if cuda is not None and cuda.is_initialized():
        cuda.empty_cache()
