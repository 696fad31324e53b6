"""An adopted object without a destructor frees its memory only by dying. So `unload` waits for that."""

import gc
import time
import weakref
from typing import Any, TypeVar

from . import _native
from ._errors import StillHeld
from ._leases import Keeper
from ._reports import Report, make_report
from ._values import milliseconds
from ._witness import Witness

T = TypeVar("T")

_BETWEEN_COLLECTIONS = 0.25
_MOST_REMARKS = 3  # each takes a walk of the heap


class MortalKeeper(Keeper[T]):
    """Once an unload has asked for it, the destructor waits for the object's death, and its bytes count until then."""

    awaits_death = False
    witness: Witness | None = None

    def post(self, handle: int) -> None:
        if self.awaits_death:
            self.witness = Witness(self.value, lambda _: _finish(handle))
            _lingering[handle] = self
            del self.value
            finish_the_dead()
            return
        if type(self.value).__weakrefoffset__:
            self.witness = Witness(self.value)
        del self.value
        _native.run_destructor(handle)

    def destroy(self, address: int) -> None:
        pass

    def remark(self) -> str:
        """What `why` cannot know. Empty unless tenure has let go of the object and it lives on."""
        if self.witness is not None and self.witness.is_alive():
            gc.collect()
        holder = self.witness.holder() if self.witness is not None and self.witness.is_alive() else ""
        return f"The Python object is still alive: {holder}" if holder else ""


_keepers: weakref.WeakValueDictionary[int, MortalKeeper[Any]] = weakref.WeakValueDictionary()
_lingering: dict[int, MortalKeeper[Any]] = {}


def register(handle: int, keeper: MortalKeeper[Any]) -> None:
    _keepers[handle] = keeper


def _finish(handle: int) -> None:
    if _lingering.pop(handle, None) is not None:
        _native.run_destructor(handle)


def finish_the_dead() -> None:
    """For those that no weak reference can watch."""
    for handle, keeper in tuple(_lingering.items()):
        if keeper.witness is None or not keeper.witness.is_alive():
            _finish(handle)


def with_remarks(report: Report) -> Report:
    lines = [str(report)]
    for index, entry in enumerate(report.entries):
        keeper = _keepers.get(entry.handle)
        if keeper is not None and len(lines) <= _MOST_REMARKS and (remark := keeper.remark()):
            lines.append(remark if index == 0 else f'{entry.type} "{entry.name}": {remark}')
    result = Report("\n".join(lines))
    result.entries = report.entries
    return result


def unload(handle: int, timeout: float) -> None:
    members = make_report(_native.list_members(handle)).entries if _keepers else ()
    keepers = {entry.handle: keeper for entry in members if (keeper := _keepers.get(entry.handle)) is not None}
    if not keepers:
        _native.unload(handle, milliseconds(timeout))
        return
    deadline = time.monotonic() + milliseconds(timeout) / 1000
    for keeper in keepers.values():
        keeper.awaits_death = True
    wait, has_collected = 0.0, False
    while True:
        try:
            _native.unload(handle, milliseconds(wait))
            break
        except StillHeld:
            left = deadline - time.monotonic()
            if left <= 0 and has_collected:
                why = with_remarks(make_report(_native.why(handle)))
                report = Report(f"not unloaded after {timeout:g} s: {why}")
                report.entries = why.entries
                raise StillHeld(report) from None
        if any(one in _lingering for one in keepers):
            gc.collect()
            finish_the_dead()
        wait, has_collected = max(min(left, _BETWEEN_COLLECTIONS), 0), True
    # It may have been closed, and so counted as freed, before this call.
    if handle in keepers and (remark := keepers[handle].remark()):
        raise StillHeld(Report(f"not unloaded. {remark}"))
