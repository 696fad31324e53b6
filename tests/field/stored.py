"""Keeps recordings of the pairs that `./dev test` cannot run, without the names of the machine that made them."""

import shutil
import socket
import struct
from pathlib import Path

from made_recordings import record
from support import CACHE, ROOT

FOLDER = Path(__file__).with_name("recordings")
PREAMBLE = 12


def disguised(payload: bytes) -> bytes:
    """A stand-in has the length of its name, so that the message stays whole."""
    for name, stand_in in ((CACHE, "/opt/"), (ROOT, "/srv/"), (Path.home(), "/h"), (socket.gethostname(), "host")):
        known = str(name).encode()
        payload = payload.replace(known, stand_in.encode().ljust(len(known), b"_")[: len(known)])
    return payload


def store(recording: Path) -> None:
    target = FOLDER / recording.name
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    for file in recording.glob("*.tenure"):
        data = file.read_bytes()
        copy, at = bytearray(data[:PREAMBLE]), PREAMBLE
        while at < len(data):
            length, kind = struct.unpack_from("<IB", data, at)
            payload = data[at + 5 : at + 5 + length]
            copy += record(kind, payload if kind == 6 else disguised(payload))
            at += length + 9
        (target / file.name).write_bytes(copy)
