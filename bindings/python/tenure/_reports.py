"""Answers, as text and as entries."""

import enum
from dataclasses import dataclass
from typing import Any

UNLIMITED = 2**64 - 1


class State(enum.Enum):
    OPEN = 0
    HELD = 1
    """Closed, and kept alive."""
    DESTROYING = 2
    DESTROYED = 3


class Kind(enum.Enum):
    SCOPE = 1
    OBJECT = 2
    LEASE = 3


class Accuracy(enum.Enum):
    EXACT = 0
    DECLARED = 1
    SAMPLED = 2


class Role(enum.Enum):
    """Why an entry is in a report. From WANTED on, they belong to out-of-memory reports."""

    SUBJECT = 0
    MEMBER = 1
    RETAINS = 2
    LEASES = 3
    WANTED = 4
    LEVEL = 5
    REFUSED = 6
    LARGEST = 7
    RECLAIMABLE = 8
    OTHER_SPACE = 9


@dataclass(frozen=True)
class Entry:
    role: Role | None
    """None for a role that only a later libtenure knows."""
    parent: int | None
    """The index of the entry that this one is a member or holder of."""
    kind: Kind | None
    state: State
    accuracy: Accuracy
    space: str
    limit_bytes: int | None
    handle: int
    count: int
    bytes: int
    type: str
    name: str
    scope: str
    function: str
    file: str
    line: int


class Report(str):
    """The text of an answer, with the same facts as `entries`. It holds nothing alive."""

    entries: tuple[Entry, ...] = ()


_ROLES = {role.value: role for role in Role}
_KINDS = {kind.value: kind for kind in Kind}


def limit_or_none(limit: int) -> int | None:
    return None if limit == UNLIMITED else limit


def make_report(raw: tuple[str, list[tuple[Any, ...]]]) -> Report:
    report = Report(raw[0])
    report.entries = tuple(
        Entry(
            _ROLES.get(role),
            parent - 1 if parent else None,
            _KINDS.get(kind),
            State(state),
            Accuracy(accuracy),
            space,
            limit_or_none(limit),
            *rest,
        )
        for role, parent, kind, state, accuracy, space, limit, *rest in raw[1]
    )
    return report
