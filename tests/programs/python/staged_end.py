"""Ends badly, in the way that its argument names, under a limit of 400 MiB of its own."""

import contextlib
import os
import resource
import signal
import sys
import time
from pathlib import Path

MIB = 1 << 20
way, kept = sys.argv[1], []
resource.setrlimit(resource.RLIMIT_DATA, (400 * MIB, 400 * MIB))


def take(size):
    kept.append(bytearray(b"1") * size)  # taken


def serve(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        bytearray(MIB)
        time.sleep(0.02)


if way in ("leak", "half", "plateau", "container"):
    began = time.monotonic()
    while (seconds := time.monotonic() - began) < 5:
        if len(kept) < min(40 * seconds, 80 if way == "plateau" else 400):
            take(MIB)
        else:
            serve(0.01)
elif way == "spike":
    serve(3)
    take(300 * MIB)
    time.sleep(0.6)
elif way == "load":
    for _ in range(12):
        take(25 * MIB)
        time.sleep(0.1)
else:
    serve(1)
    with contextlib.suppress(MemoryError):
        if way != "crash":
            take(1024 * MIB)
    if way != "recovers":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.abort()
if way == "half":
    data = int(Path("/proc/self/status").read_text().partition("VmData:")[2].split()[0]) * 1024
    print((400 * MIB - data) / (40 * MIB))  # the seconds that are left
if way == "container":
    os.killpg(0, signal.SIGKILL)
if len(sys.argv) > 2:
    Path(sys.argv[3]).write_text(sys.argv[2])
if way in ("leak", "spike", "load"):
    os.kill(os.getpid(), signal.SIGKILL)
