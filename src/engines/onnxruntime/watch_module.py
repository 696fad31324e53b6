"""Runs inside the watched program, once ONNX Runtime's native module has loaded. The agent defines the names below."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import re
import weakref
from collections.abc import Callable, Container, Iterable
from typing import Any

module: Any = globals()["module"]
session_made: Callable[[int, int, bytes, int], None] = globals()["session_made"]  # key, bytes, path, contents' hash
value_made: Callable[..., None] = globals()["value_made"]  # key, bytes, stack, and maybe space and whether borrowed
resized: Callable[[int, int], None] = globals()["resized"]
released: Callable[[int], None] = globals()["released"]
measure: Callable[[Callable[[], Any]], tuple[Any, int]] = globals()["measure"]  # the result, and the bytes kept
device_at: Callable[[int], int] = globals()["device_at"]  # the CUDA device with that address, or -1
hand_over: Callable[[], int] = globals()["hand_over"]  # the caller's stack, for another thread's work

HERE = 0  # in place of a stack

# A view keeps its whole base array alive, so a weak reference to an output lasts exactly as long as its memory.
# An object's key is its identity, by which a walk of the heap finds it.
watched: dict[int, Any] = {}


class TenureBlock:
    """A tensor's memory. Values, bindings and arrays can share it, so it is counted until the last of them goes."""


class TenureHolding(weakref.ref):  # type: ignore[type-arg]
    """A walk knows the names of these two classes, and takes the blocks to be held by this one's referent."""

    __slots__ = ("blocks",)
    blocks: list[TenureBlock]


blocks: weakref.WeakValueDictionary[int, TenureBlock] = weakref.WeakValueDictionary()  # by address
holdings: dict[int, TenureHolding] = {}  # by the identity of a holder, since arrays cannot be hashed
# For each binding, the addresses of the program's own buffers that it writes to, by the output's name.
lent: weakref.WeakKeyDictionary[Any, dict[str, int]] = weakref.WeakKeyDictionary()


# The defaults outlive the globals, which are cleared at exit.
def forget(key: int, _: Any, pop: Callable[..., Any] = watched.pop, released: Any = released) -> None:
    released(key)
    pop(key, None)


def watch(target: object) -> int:
    watched[id(target)] = weakref.ref(target, functools.partial(forget, id(target)))
    return id(target)


def hold(holder: object, held: list[TenureBlock]) -> None:
    """Replaces what it held before. The callback gets the reference, as a default for `pop`."""
    holding = TenureHolding(holder, functools.partial(holdings.pop, id(holder)))
    holding.blocks = held
    holdings[id(holder)] = holding


def watch_outputs(outputs: Any, stack: int = HERE) -> None:
    for output in outputs:
        if isinstance(output, list):
            watch_outputs(output, stack)
        elif hasattr(output, "nbytes"):
            value_made(watch(output), output.nbytes, stack)


def space_of(value: Any) -> str | None:
    device = value.device_name().lower()
    if device == "cuda":
        # Not every build can say which, and an address may be an import's, which the driver's hooks did not see.
        if (number := device_at(value.data_ptr())) < 0:
            number = value.__dlpack_device__()[1] if hasattr(value, "__dlpack_device__") else 0
        return f"cuda:{number}"
    return "host" if device == "cpu" else None


def size_of(value: Any) -> int:
    if hasattr(value, "tensor_size_in_bytes"):
        return int(value.tensor_size_in_bytes())
    # Before 1.23 there is only the type's name, as in "tensor(uint16)".
    name = value.data_type().removeprefix("tensor(").removesuffix(")")
    digits = re.search(r"\d+", name)
    bits = int(digits[0]) if digits else {"float": 32, "double": 64, "bool": 8}.get(name, 0)
    return int(math.prod(value.shape()) * bits + 7) // 8


def watch_values(holder: object, values: Iterable[Any], others: Container[int] = (), borrowed: bool = False) -> None:
    held = []
    for value in values:
        if not value.is_tensor() or (address := value.data_ptr()) in others:
            continue
        block = blocks.get(address)
        if block is None and (space := space_of(value)):
            size = size_of(value)
            block = blocks[address] = TenureBlock()
            value_made(watch(block), size, HERE, space, borrowed)
        if block is not None:
            held.append(block)
    hold(holder, held)


def watch_value(value: Any, _: object) -> None:
    watch_values(value, [value])


def watch_value_of_array(value: Any, arguments: tuple[Any, ...]) -> None:
    array = arguments[0]
    borrowed = value.data_ptr() == array.__array_interface__["data"][0]
    while borrowed and hasattr(array, "base"):
        if id(array) in watched:  # an output, which is counted already
            return
        if id(array) in holdings:
            return hold(value, holdings[id(array)].blocks)
        array = array.base
    watch_values(value, [value], borrowed=borrowed)


def share(holder: object, value: Any) -> None:
    if (block := blocks.get(value.data_ptr())) is not None:
        hold(holder, [block])


def watch_array_of_value(array: Any, arguments: tuple[Any, ...]) -> None:
    if not array.flags.owndata:
        share(array, arguments[0])


# The values are the binding's own, and keep it alive.
def watch_bound_outputs(values: Any, arguments: tuple[Any, ...]) -> None:
    binding = arguments[0]
    watch_values(binding, values, lent.get(binding, {}).values())


def note_lent_buffer(_: None, arguments: tuple[Any, ...]) -> None:
    if len(arguments) == 6:
        lent.setdefault(arguments[0], {})[arguments[1]] = arguments[5]
    elif arguments[0] in lent:
        lent[arguments[0]].pop(arguments[1], None)


def clear_binding(_: None, arguments: tuple[Any, ...]) -> None:
    holdings.pop(id(arguments[0]), None)
    lent.pop(arguments[0], None)


def session_loaded_from(growth: int, arguments: tuple[Any, ...]) -> None:
    session, _, model, is_path = arguments[:4]
    # Where malloc cannot be measured, the model's size stands in.
    size = growth if growth > 0 else os.path.getsize(model) if is_path else len(model)
    path, contents = (os.fsencode(model), 0) if is_path else (b"", hash((len(model), model[:: len(model) // 1024 + 1])))
    session_made(watch(session), size, path, contents)


def session_initialized(growth: int, arguments: tuple[Any, ...]) -> None:
    resized(id(arguments[0]), growth)


def after(owner: Any, name: str, note: Callable[[Any, tuple[Any, ...]], object], measured: bool = False) -> None:
    """`note` gets the result, or if `measured` the bytes that the call kept, and then the arguments."""
    original = getattr(owner, name)
    is_static = isinstance(owner.__dict__[name], staticmethod)

    @functools.wraps(original)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if measured:
            result, noted = measure(functools.partial(original, *arguments, **keywords))
        else:
            result = noted = original(*arguments, **keywords)
        try:  # noqa: SIM105
            note(noted, arguments)
        except Exception:  # an object that cannot be measured must not fail the program's call
            pass
        return result

    setattr(owner, name, staticmethod(call) if is_static else call)


def charging_the_caller(run_async: Any) -> Any:
    def finish(callback: Any, stack: int, outputs: Any, *rest: Any) -> Any:
        with contextlib.suppress(Exception):
            watch_outputs(outputs, stack)
        return callback(outputs, *rest)

    @functools.wraps(run_async)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if len(arguments) > 3 and callable(arguments[3]):
            arguments = (*arguments[:3], functools.partial(finish, arguments[3], hand_over()), *arguments[4:])
        return run_async(*arguments, **keywords)

    return call


# An element keeps its vector alive in a way that no walk can see, so it is given its block itself.
def sharing_each(iterate: Any) -> Any:
    def shared(value: Any) -> Any:
        with contextlib.suppress(Exception):
            share(value, value)
        return value

    return functools.wraps(iterate)(lambda vector: map(shared, iterate(vector)))


after(module.InferenceSession, "__init__", session_loaded_from, measured=True)
after(module.InferenceSession, "initialize_session", session_initialized, measured=True)
after(module.InferenceSession, "run", lambda outputs, _: watch_outputs(outputs))
after(module.SessionIOBinding, "copy_outputs_to_cpu", lambda outputs, _: watch_outputs(outputs))
after(module.OrtValue, "ortvalue_from_shape_and_type", watch_value)

# Older versions lack some of these.
for owner_name, method, watcher in (
    ("InferenceSession", "run_with_ort_values", lambda values, _: watch_values(values, values)),
    ("SessionIOBinding", "get_outputs", watch_bound_outputs),
    ("SessionIOBinding", "bind_output", note_lent_buffer),
    ("SessionIOBinding", "clear_binding_outputs", clear_binding),
    ("OrtValue", "ortvalue_from_shape_and_onnx_type", watch_value),
    ("OrtValue", "ortvalue_from_numpy", watch_value_of_array),
    ("OrtValue", "ortvalue_from_numpy_with_onnx_type", watch_value_of_array),
    ("OrtValue", "from_dlpack", lambda value, _: watch_values(value, [value], borrowed=True)),
    ("OrtValue", "numpy", watch_array_of_value),
    ("OrtValueVector", "__getitem__", lambda value, _: share(value, value)),
):
    if hasattr(getattr(module, owner_name, None), method):
        after(getattr(module, owner_name), method, watcher)
if hasattr(getattr(module, "OrtValueVector", None), "__iter__"):
    module.OrtValueVector.__iter__ = sharing_each(module.OrtValueVector.__iter__)
if hasattr(module.InferenceSession, "run_async"):
    module.InferenceSession.run_async = charging_the_caller(module.InferenceSession.run_async)
