"""One exception for each failure that a program may want to tell apart."""

from typing import Any

from ._reports import Report, make_report


class Error(Exception):
    """A failed call. It changed nothing, unless its class says otherwise."""

    status = "INTERNAL"
    """The name of the C API's status, such as "OVER_BUDGET"."""

    @property
    def report(self) -> Report:
        text = self.args[0] if self.args else ""
        return text if isinstance(text, Report) else Report(text)


class InvalidArgument(Error, ValueError):
    status = "INVALID_ARGUMENT"


class WrongKind(Error, TypeError):
    status = "WRONG_KIND"


class OutOfRange(Error, IndexError):
    status = "OUT_OF_RANGE"


class Closed(Error, ValueError):
    """It is closed or destroyed. A ValueError, as for a closed file."""

    status = "CLOSED"


class Sealed(Error):
    status = "SEALED"


class OutOfMemory(Error, MemoryError):
    """The system or a budget refused. The report says what is using the memory."""

    status = "OUT_OF_MEMORY"


class OverBudget(OutOfMemory):
    status = "OVER_BUDGET"


class WouldCycle(Error):
    status = "WOULD_CYCLE"


class AlreadyAdopted(Error):
    status = "ALREADY_ADOPTED"


class StillHeld(Error):
    """`unload` ran out of time, and left it closed. The report is that of `why`."""

    status = "STILL_HELD"


class DestructorFailed(Error):
    """The call took full effect, and the other destructors ran. `__cause__` is what the first one raised."""

    status = "DESTRUCTOR_FAILED"


class Busy(Error):
    status = "BUSY"


class Collected(Error):
    """The buffer's memory was given back by `collect`."""

    status = "COLLECTED"


class Unavailable(Error):
    """There is no such memory space here, or no recording."""

    status = "UNAVAILABLE"


class Forked(Error):
    """It is device or pinned memory of the parent process."""

    status = "FORKED"


class DeviceLost(Error):
    status = "DEVICE_LOST"


class TimedOut(Error, TimeoutError):
    """A model was not loaded in time. A load that has begun goes on."""

    status = "TIMED_OUT"


class LoadFailed(Error):
    """`__cause__` is what the model's loader raised."""

    status = "LOAD_FAILED"


_BY_STATUS = {kind.status: kind for kind in (*Error.__subclasses__(), OverBudget)}


def make_error(status: str, raw_report: tuple[str, list[tuple[Any, ...]]]) -> Error:
    error = _BY_STATUS.get(status, Error)(make_report(raw_report))
    error.status = status
    return error


for _kind in (Error, *_BY_STATUS.values()):
    _kind.__module__ = "tenure"  # as tracebacks should name it
