"""Runs after watch_module.py under --pool, and puts each session on the pool. The agent defines the names below."""

from __future__ import annotations

import contextlib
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
SHRINKAGE = "memory.enable_memory_arena_shrinkage"
OWN_ALLOCATOR = "the program has registered its own allocator"
FAILED, OWN, REPLACEABLE = "0", "1", "2"  # SharingChange

obstacle: list[str] = []
has_pooled_session = False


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
    global has_pooled_session
    size = os.path.getsize(model) if is_path and os.path.isfile(model) else 0 if is_path else len(model)
    if refusal := refuse_model(size):
        raise module.Fail(refusal)
    # Otherwise the program has called the library itself, and named a scope.
    if not obstacle and setting_of(options, "tenure.pooled") is None:
        register()
    if obstacle:
        notice(f"An ONNX Runtime session is outside the pool and its budgets: {obstacle[0]}.")
        return
    has_pooled_session = True
    if setting_of(options, SHARED) != "1":
        options.add_session_config_entry(SHARED, "1")


def start_session(self: Any, *arguments: Any, original: Any = module.InferenceSession.__init__, **named: Any) -> None:
    if len(arguments) >= 3 and isinstance(arguments[0], module.SessionOptions):
        prepare(*arguments[:3])
    original(self, *arguments, **named)


def session_loaded(_: None, arguments: tuple[Any, ...]) -> None:
    trim_malloc()
    weakref.finalize(arguments[0], trim_malloc).atexit = False  # type: ignore[misc]


def tell_of(change: str) -> None:
    with contextlib.suppress(Exception):  # then no session can be pooled either, and each says so
        messenger = module.SessionOptions()
        messenger.add_session_config_entry("tenure.change", change)
        messenger.register_custom_ops_library(library)


def watch_registering(name: str, change: str, is_for_cpu: Callable[..., bool]) -> None:
    original = getattr(module, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def call(*arguments: Any, **named: Any) -> Any:
        if not is_for_cpu(*arguments):
            return original(*arguments, **named)
        tell_of("before")
        try:
            result = original(*arguments, **named)
        except BaseException:
            tell_of(FAILED)
            raise
        tell_of(change)
        obstacle[:] = [cause for cause in obstacle if cause != OWN_ALLOCATOR] + [OWN_ALLOCATOR] * (change == OWN)
        return result

    setattr(module, name, call)


# The engine fails a run that asks to shrink the pool, which gives memory back by itself.
def add_run_setting(self: Any, *arguments: Any, original: Any = module.RunOptions.add_run_config_entry) -> None:
    if len(arguments) == 2 and arguments[0] == SHRINKAGE and (has_pooled_session or not obstacle):
        with contextlib.suppress(AttributeError, TypeError):
            arguments = SHRINKAGE, ";".join(name for name in arguments[1].split(";") if name not in ("cpu", "cpu:0"))
    original(self, *arguments)


module.InferenceSession.__init__ = start_session
module.RunOptions.add_run_config_entry = add_run_setting
after(module.InferenceSession, "initialize_session", session_loaded)
watch_registering("create_and_register_allocator", OWN, lambda *_: True)
watch_registering(
    "create_and_register_allocator_v2", REPLACEABLE, lambda *given: given[:1] == ("CPUExecutionProvider",)
)
