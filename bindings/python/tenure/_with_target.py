"""`with ... as model` leaves its variable set after the block. In a loop, that would keep the last model alive while
the next lease waits for its room. So the variable is emptied before that wait, since it is about to be set anyway."""

import dis
import functools
from types import CodeType, FrameType

from . import _native

# What lies between the call of `__aenter__` and the assignment, in one version of Python or another.
_AWAITING = {
    "GET_AWAITABLE",
    "LOAD_CONST",
    "YIELD_FROM",
    "SETUP_ASYNC_WITH",
    "SEND",
    "YIELD_VALUE",
    "RESUME",
    "JUMP_BACKWARD_NO_INTERRUPT",
    "END_SEND",
    "CLEANUP_THROW",
}
_PASSED = {*_AWAITING, "EXTENDED_ARG", "UNPACK_SEQUENCE"}


@functools.lru_cache(maxsize=1024)
def _targets(code: CodeType, offset: int) -> tuple[tuple[bool, str], ...]:
    """Whether each is a function's own variable, and its name."""
    instructions = list(dis.get_instructions(code))
    targets: list[tuple[bool, str]] = []
    count = 1
    for instruction in (one for one in instructions if one.offset > offset):
        if instruction.opname == "UNPACK_SEQUENCE":
            count = instruction.argval
        if instruction.opname in _PASSED and not targets:
            continue
        if not instruction.opname.startswith(("STORE_FAST", "STORE_NAME", "STORE_GLOBAL")):
            break
        # From 3.13 on, one instruction may store two variables, or store one and load another.
        names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
        stored = names[:1] if instruction.opname.endswith("LOAD_FAST") else names
        targets += [(instruction.opname.startswith("STORE_FAST"), name) for name in stored]
        if len(targets) >= count:
            break
    return tuple(targets[:count])


def clear_target(frame: FrameType, identities: set[int]) -> None:
    """Only a variable whose value has one of those identities is touched."""
    for is_local, name in _targets(frame.f_code, frame.f_lasti):
        if is_local:
            _native.clear_variable(frame, name, identities)
        elif frame.f_code.co_name == "<module>" and id(frame.f_globals.get(name, frame)) in identities:
            frame.f_globals[name] = None
