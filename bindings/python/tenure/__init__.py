"""Native and GPU memory with owners, holds and budgets.

Owners decide when an object is closed. Holds, which are retains and leases, decide when it is destroyed.
"""

import os as _os

from . import _library  # isort: skip
from . import _errors, _leaks, _native, _process
from ._arrays import Array
from ._engines import pool_llama, pool_onnxruntime, pool_torch, pool_torch_cuda
from ._errors import (
    AlreadyAdopted,
    Busy,
    Closed,
    Collected,
    DestructorFailed,
    DeviceLost,
    Error,
    Forked,
    InvalidArgument,
    LoadFailed,
    OutOfMemory,
    OutOfRange,
    OverBudget,
    Sealed,
    StillHeld,
    TimedOut,
    Unavailable,
    WouldCycle,
    WrongKind,
)
from ._leaks import assert_no_leaks
from ._leases import Lease
from ._models import ModelLease, Models, ModelStats
from ._objects import Adopted, Buffer, BufferOptions, Object, Owner, Scope, Stream, Workspace
from ._plans import Arena, ChunkAllocator, Fit, Need, Place, Plan
from ._process import (
    add_pressure_callback,
    capture_sites,
    device_count,
    drain,
    figures,
    purge,
    release_context,
    release_graph_memory,
    remove_pressure_callback,
    set_pressure_window,
    snapshot,
    start_recording,
    traffic,
)
from ._reports import Accuracy, Entry, Kind, Report, Role, State
from ._values import (
    FOLLOW_CONTAINER,
    Access,
    BufferFlags,
    BufferInfo,
    CloseResult,
    Direction,
    Figures,
    Overflow,
    Side,
    Size,
    Traffic,
    Usage,
    WorkspaceInfo,
)

RELEASED = CloseResult.RELEASED
HELD = CloseResult.HELD
ALREADY_CLOSED = CloseResult.ALREADY_CLOSED

__version__ = _native.version()
__all__ = [
    "ALREADY_CLOSED",
    "Access",
    "Accuracy",
    "Adopted",
    "AlreadyAdopted",
    "Arena",
    "Array",
    "Buffer",
    "BufferFlags",
    "BufferInfo",
    "BufferOptions",
    "Busy",
    "ChunkAllocator",
    "CloseResult",
    "Closed",
    "Collected",
    "DestructorFailed",
    "DeviceLost",
    "Direction",
    "Entry",
    "Error",
    "FOLLOW_CONTAINER",
    "Figures",
    "Fit",
    "Forked",
    "HELD",
    "InvalidArgument",
    "Kind",
    "Lease",
    "LoadFailed",
    "ModelLease",
    "ModelStats",
    "Models",
    "Need",
    "Object",
    "OutOfMemory",
    "OutOfRange",
    "OverBudget",
    "Overflow",
    "Owner",
    "Place",
    "Plan",
    "RELEASED",
    "Report",
    "Role",
    "Scope",
    "Sealed",
    "Side",
    "Size",
    "State",
    "StillHeld",
    "Stream",
    "TimedOut",
    "Traffic",
    "Unavailable",
    "Usage",
    "Workspace",
    "WorkspaceInfo",
    "WouldCycle",
    "WrongKind",
    "add_pressure_callback",
    "assert_no_leaks",
    "capture_sites",
    "device_count",
    "drain",
    "figures",
    "pool_llama",
    "pool_onnxruntime",
    "pool_torch",
    "pool_torch_cuda",
    "purge",
    "release_context",
    "release_graph_memory",
    "remove_pressure_callback",
    "set_pressure_window",
    "snapshot",
    "start_recording",
    "traffic",
]

_native.install(
    _os.fsencode(_library.FOLDER + _os.sep),
    Buffer,
    tuple(CloseResult),
    _errors.make_error,
    _leaks.on_abandoned,
    _process.on_pressure,
)
