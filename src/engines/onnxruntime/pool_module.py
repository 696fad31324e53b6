"""Runs after watch_module.py under --pool, and puts each session on the pool. The agent defines the names below."""

from __future__ import annotations

import functools
import os
import weakref
from collections.abc import Callable
from typing import Any

module: Any = globals()["module"]
library: str = globals()["library"]  # libtenure-onnxruntime.so
refuse_model: Callable[[int], str | None] = globals()["refuse_model"]
trim_malloc: Callable[[], None] = globals()["trim_malloc"]
notice: Callable[[str], None] = globals()["notice"]
after: Callable[..., None] = globals()["after"]

SHARED = "session.use_env_allocators"
obstacle: list[str] = []


def setting_of(options: Any, key: str) -> str | None:
    try:
        return str(options.get_session_config_entry(key))
    except RuntimeError:
        return None


@functools.cache
def register() -> None:
    try:
        module.SessionOptions().register_custom_ops_library(library)
    except Exception as error:
        obstacle.append(str(error))


def prepare(options: Any, model: Any, is_path: bool) -> None:
    size = os.path.getsize(model) if is_path and os.path.isfile(model) else 0 if is_path else len(model)
    if refusal := refuse_model(size):
        raise module.Fail(refusal)
    # Otherwise the program has called the library itself, and named a scope.
    if not obstacle and setting_of(options, "tenure.pooled") is None:
        register()
    if obstacle:
        notice(f"An ONNX Runtime session is outside the pool and its budgets: {obstacle[0]}.")
    elif setting_of(options, SHARED) != "1":
        options.add_session_config_entry(SHARED, "1")


def start_session(self: Any, *arguments: Any, original: Any = module.InferenceSession.__init__, **named: Any) -> None:
    if len(arguments) >= 3 and isinstance(arguments[0], module.SessionOptions):
        prepare(*arguments[:3])
    original(self, *arguments, **named)


def session_loaded(_: None, arguments: tuple[Any, ...]) -> None:
    trim_malloc()
    weakref.finalize(arguments[0], trim_malloc).atexit = False  # type: ignore[misc]


module.InferenceSession.__init__ = start_session
after(module.InferenceSession, "initialize_session", session_loaded)
after(
    module, "create_and_register_allocator", lambda *_: obstacle.append("the program has registered its own allocator")
)
