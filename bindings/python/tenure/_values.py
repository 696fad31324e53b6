"""The plain values that calls take and give."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import SupportsIndex

from ._errors import InvalidArgument

Size = SupportsIndex | str
"""Bytes, or a text such as "64K", "1.5 GiB" or "8gb"."""

FOLLOW_CONTAINER = 2**64 - 2
"""The default budget of the process scope's host memory: whatever the container has room for."""


class CloseResult(enum.Enum):
    RELEASED = 0
    HELD = 1
    ALREADY_CLOSED = 2


class Access(enum.Enum):
    READ_WRITE = 0
    READ = 1
    OVERWRITE = 2
    """Every byte will be written before any is read, so a mirror need not refresh the side."""


class Side(enum.Enum):
    OWN = 0
    """The object's own space. For a mirror, that is the device."""
    HOST = 1
    DEVICE = 2


class Overflow(enum.Enum):
    """What a workspace does with a buffer that its block has no room for."""

    GROW = 0
    SPILL = 1
    FAIL = 2


class Direction(enum.Enum):
    TO_DEVICE = 0
    TO_HOST = 1
    WITHIN_DEVICE = 2
    FROM_PEER = 3
    TO_PEER = 4


class BufferFlags(enum.IntFlag):
    ZEROED = 1
    LONG_LIVED = 2
    MIRRORED = 4
    PINNED_MIRROR = 8
    ENCODED = 16
    IS_VIEW = 0x100
    IS_COLLECTED = 0x200
    HAS_HOST_SIDE = 0x400
    HOST_IS_CURRENT = 0x800
    DEVICE_IS_CURRENT = 0x1000


@dataclass(frozen=True)
class Usage:
    """Of a scope and its descendants in one space, with what is closed but held."""

    live_count: int
    live_bytes: int
    peak_bytes: int
    limit_bytes: int | None


@dataclass(frozen=True)
class BufferInfo:
    space: str
    flags: BufferFlags
    bytes: int
    capacity: int
    decoded_bytes: int
    encoding: int


@dataclass(frozen=True)
class WorkspaceInfo:
    space: str
    cycles: int
    capacity_bytes: int
    used_bytes: int
    spilled_bytes: int
    peak_bytes: int


@dataclass(frozen=True)
class Figures:
    """The first three add up to what tenure's pool has from the system or driver."""

    general_bytes: int
    workspace_bytes: int
    cached_bytes: int
    peak_bytes: int


@dataclass(frozen=True)
class Traffic:
    copies: int
    bytes: int
    nanoseconds: int
    bytes_per_second: int


def milliseconds(seconds: float) -> int:
    if not seconds >= 0:
        raise InvalidArgument(f"a time of {seconds} seconds is not zero or more")
    return round(min(seconds * 1000, 2**32 - 1))
