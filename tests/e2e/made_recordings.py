"""Writes recordings of a week, a fleet or a GPU without waiting for one, by docs/contributing/recording.md."""

import struct
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

FIGURE, OBJECTS, CACHE, SCOPE = range(4)
SAMPLED = 2
MIB = 1 << 20

Text = str | bytes
# A function, its file and a line; or the path of a module and an address.
Frame = tuple[Text, Text, int] | tuple[Text, int]


def varint(number: int) -> bytes:
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes(out) + bytes([number])


def field(number: int, value: int | Text) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value) if value else b""
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def message(*values: int | Text | Sequence[Text]) -> bytes:
    return b"".join(
        field(number, one)
        for number, value in enumerate(values, 1)
        for one in ([value] if isinstance(value, int | str | bytes) else value)
    )


def record(kind: int, payload: bytes = b"") -> bytes:
    framed = struct.pack("<IB", len(payload), kind) + payload
    return framed + struct.pack("<I", zlib.crc32(framed))


@dataclass
class Series:
    type: Text
    # From seconds to the count and the bytes, and perhaps the young count and bytes, used, peak and limit.
    at: Callable[[float], Sequence[float]]
    stack: Sequence[Frame] = ()  # innermost first
    subject: int = OBJECTS
    space: Text = "host"
    scope: Text = ""
    accuracy: int = 0


class Recording:
    def __init__(
        self, pid: int = 4711, host: Text = "web-1", command: Sequence[Text] = ("serve",), start: float = 1.7e9
    ) -> None:
        self.pid = pid
        self.data = bytearray(b"\x89TENURE\n\1\0\0\0" + record(1, message(pid, 1, int(start * 1000), host, command)))
        self.defined: dict[int, dict[bytes, int]] = {2: {}, 3: {}, 4: {}}
        self.series: list[Series] = []
        self.readings: list[Sequence[int]] = []

    def define(self, kind: int, payload: bytes) -> int:
        known = self.defined[kind]
        if payload not in known:
            known[payload] = len(known)
            self.data += record(kind, payload)
        return known[payload]

    def frame(self, frame: Frame) -> int:
        if len(frame) == 2:
            return self.define(3, message(0, "", self.define(2, message("", frame[0])), 0, frame[1]))
        return self.define(3, message(3, frame[0], self.define(2, message(frame[1])), frame[2]))

    def stack(self, frames: Sequence[Frame]) -> int:
        return 1 + self.define(4, message(b"".join(varint(self.frame(one)) for one in frames))) if frames else 0

    def add(self, *series: Series) -> "Recording":
        for one in series:
            stack = self.stack(one.stack)
            self.data += record(5, message(one.subject, one.type, one.space, one.scope, stack, one.accuracy))
            self.series.append(one)
            self.readings.append([0] * 7)
        return self

    def incident(self, kind: str, name: Text, size: int, stack: Sequence[Frame], *holders: Text) -> "Recording":
        """Each holder holds the one before it."""
        at = self.stack(stack)
        parties = [message("retained by", "buffer", holder, 4096, at, n) for n, holder in enumerate(holders)]
        self.data += record(7, message(message(kind, "buffer", name, "host", "", 1, size, 0, at, parties)))
        return self

    def walk(self, seconds: float, series: int, size: int, entries: int, limit: int, pause: float = 0) -> "Recording":
        """It finds `size` bytes of that series in a global container with a bound."""
        path = [message("dict", "CACHE"), message("", "[*]")]
        holder = message(series, 1, size // MIB, size, 1, path, 0, 0, 0, entries, limit)
        self.data += record(10, message(0, 0, round(seconds * 1e6), 0, round(pause * 1e6), [holder]))
        return self

    def notice(self, text: bytes) -> "Recording":
        self.data += record(8, text)
        return self

    def sample(self, seconds: float, changed: Iterable[int] | None = None) -> None:
        payload, previous = bytearray(varint(round(seconds * 1000))), 0
        for index in range(len(self.series)) if changed is None else changed:
            now = [int(value) for value in self.series[index].at(seconds)]
            changes = [(bit, new - self.readings[index][bit]) for bit, new in enumerate(now)]
            if mask := sum(1 << bit for bit, change in changes if change):
                payload += varint(index - previous) + varint(mask)
                payload += b"".join(varint(change << 1 ^ change >> 63) for _, change in changes if change)
                previous, self.readings[index] = index, now
        self.data += record(6, bytes(payload))

    def run(self, seconds: float = 10, samples: int = 100) -> "Recording":
        for step in range(samples + 1):
            self.sample(seconds * step / samples)
        return self

    def save(self, folder: Path, exited: bool = True) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{self.pid}.tenure").write_bytes(self.data + (record(9, b"") if exited else b""))
        return folder


def leak(function: Text = "rerank", line: int = 11, rate: int = 10, file: Text = "app.py") -> Series:
    """`rate` objects of 1 MiB a second."""
    stack: list[Frame] = [(function, file, line), ("handle", file, 40), ("main", file, 50)]
    return Series("OrtValue", lambda seconds: (round(rate * seconds), round(rate * seconds) * MIB), stack)


def steady(function: Text = "load", size: int = 40 * MIB) -> Series:
    return Series("OrtValue", lambda _: (1, size), [(function, "app.py", 5), ("main", "app.py", 48)])


def figure(name: str, size: Callable[[float], float]) -> Series:
    return Series(name, lambda seconds: (0, size(seconds)), subject=FIGURE)


def service(*series: Series, seconds: float = 10, **process: object) -> Recording:
    """A process with those objects, and 50 MiB besides."""
    owned = [one for one in series if one.subject == OBJECTS and one.space == "host"]
    resident = figure("resident", lambda now: 50 * MIB + sum(one.at(now)[1] for one in owned))
    return Recording(**process).add(resident, *series).run(seconds)  # type: ignore[arg-type]


# Markup, quotes, a newline, a terminal escape and bytes that are not UTF-8.
HOSTILE = b"</script><img src=x onerror=alert(1)>\"'\\\n\x1b[31m\xff"
HOSTILE_SHOWN = "</script><img src=x onerror=alert(1)>\"'\\\\x0a\\x1b[31m\\xff"


def hostile(folder: Path, pid: int = 1) -> Path:
    """With HOSTILE wherever a recording holds text."""
    stack: list[Frame] = [(HOSTILE, HOSTILE + b".py", 3), (HOSTILE, 0x10)]
    objects = Series(HOSTILE, leak().at, stack, space=HOSTILE, scope=HOSTILE)
    scope = Series("", leak().at, subject=SCOPE, scope=HOSTILE.replace(b"/", b""))
    made = service(objects, scope, pid=pid, host=HOSTILE + bytes([48 + pid]), command=[HOSTILE])
    return made.incident("held-after-close", HOSTILE, MIB, stack, HOSTILE).notice(HOSTILE).save(folder)
