"""Runs inside the watched program, once ONNX Runtime's native module has loaded. The agent defines the names below."""

from __future__ import annotations

import functools
import os
import weakref
from collections.abc import Callable
from typing import Any

module: Any = globals()["module"]
made: Callable[[int, bool, int], None] = globals()["made"]  # key, whether it is a session, bytes
released: Callable[[int], None] = globals()["released"]

# A view keeps its whole base array alive, so a weak reference to an output lasts exactly as long as its memory.
watched: dict[int, Any] = {}


# The defaults outlive the globals, which are cleared at exit.
def forget(reference: Any, pop: Callable[..., Any] = watched.pop, released: Any = released) -> None:
    released(id(reference))
    pop(id(reference), None)


def watch(target: object, is_session: bool, size: int) -> None:
    reference = weakref.ref(target, forget)
    watched[id(reference)] = reference
    made(id(reference), is_session, size)


def watch_outputs(outputs: Any) -> None:
    for output in outputs:
        if isinstance(output, list):
            watch_outputs(output)
        elif hasattr(output, "nbytes"):
            watch(output, False, output.nbytes)


def watch_session(session: object, arguments: tuple[Any, ...]) -> None:
    model = arguments[1]
    is_path = arguments[2]
    watch(session, True, os.path.getsize(model) if is_path else len(model))


def watch_value(value: Any) -> None:
    watch(value, False, value.tensor_size_in_bytes())


def after(owner: Any, name: str, note: Callable[[Any, tuple[Any, ...]], object]) -> None:
    original = getattr(owner, name)
    is_static = isinstance(owner.__dict__[name], staticmethod)

    @functools.wraps(original)
    def call(*arguments: Any, **keywords: Any) -> Any:
        result = original(*arguments, **keywords)
        try:  # noqa: SIM105
            note(result, arguments)
        except Exception:  # an object that cannot be measured must not fail the program's call
            pass
        return result

    setattr(owner, name, staticmethod(call) if is_static else call)


after(module.InferenceSession, "__init__", lambda _, arguments: watch_session(arguments[0], arguments[1:]))
after(module.InferenceSession, "run", lambda outputs, _: watch_outputs(outputs))
after(module.SessionIOBinding, "copy_outputs_to_cpu", lambda outputs, _: watch_outputs(outputs))
after(module.OrtValue, "ortvalue_from_shape_and_type", lambda value, _: watch_value(value))
