"""Calls about the whole process."""

import gc
import os
from collections.abc import Callable

from . import _native, _proofs
from ._values import Direction, Figures, Traffic, milliseconds

PressureCallback = Callable[[str, int], object]

_ALL_SPACES = 0xFFFFFFFF
_pressure_callbacks: list[PressureCallback] = []


def device_count() -> int:
    """How many CUDA devices there are: zero without a driver."""
    return _native.device_count()


def figures(space: str = "host") -> Figures:
    return Figures(*_native.space_inspect(_native.space_parse(space)))


def traffic(device: str, direction: Direction) -> Traffic:
    """tenure's own copies since the process began."""
    return Traffic(*_native.device_traffic(_native.space_parse(device), Direction(direction).value))


def purge(space: str | None = None) -> int:
    """Gives the cached memory of one space, or of all, back to the system or driver. Returns the bytes."""
    return _native.purge(_ALL_SPACES if space is None else _native.space_parse(space))


def release_context(device: str) -> None:
    """Drops tenure's own hold on the device's primary context. The next use takes it again."""
    _native.release_context(_native.space_parse(device))


def release_graph_memory() -> None:
    """Frees what was kept because a CUDA graph may use it. Call it once all graphs are destroyed. It waits."""
    _native.release_graph_memory()


def start_recording(folder: str | os.PathLike[str]) -> None:
    """Records this process for `tenure report`, as TENURE_RECORD=FOLDER does."""
    _native.record(os.fspath(folder))


def snapshot() -> None:
    """Adds a snapshot to the recording, and waits until it is written."""
    _native.snapshot()


def capture_sites(enabled: bool) -> None:
    """Whether new objects and leases remember the line that made them. At first they do."""
    _native.capture_sites(bool(enabled))


def drain() -> None:
    """Closes now what the garbage collector has found, which tenure's own thread would do soon."""
    _native.drain()


def add_pressure_callback(callback: PressureCallback) -> None:
    """`callback(space, wanted_bytes)` runs before a refusal, and may free something. A collection follows it."""
    _pressure_callbacks.append(callback)


def remove_pressure_callback(callback: PressureCallback) -> None:
    _pressure_callbacks.remove(callback)


def set_pressure_window(seconds: float) -> None:
    """How long the callbacks and the collection rest after each run. At first, a second after one that failed."""
    _native.set_pressure_window(milliseconds(seconds))


def on_pressure(space: int, wanted_bytes: int) -> None:
    try:
        for callback in tuple(_pressure_callbacks):
            callback(_native.space_name(space), wanted_bytes)
    finally:
        gc.collect()
        _proofs.finish_the_dead()
        # The caller may have the GIL when it waits for tenure's thread, whose destructors need it.
        drain()
