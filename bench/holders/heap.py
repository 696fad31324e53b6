"""A heap of so many objects, 64 MiB of native memory under a global dict, and a thread that serves requests."""

import gc
import os
import sys
import threading
import time


class Row:
    __slots__ = ("other", "values")

    def __init__(self, other: "Row | None") -> None:
        self.other, self.values = other, [0]


gc.disable()
ROWS: list[Row] = []
for at in range(int(sys.argv[1]) // 2):
    ROWS.append(Row(ROWS[at // 2] if at else None))
gc.enable()
SESSIONS = {at: {"state": bytearray(b"1") * (1 << 20)} for at in range(64)}


def serve() -> None:
    for request in range(sys.maxsize):
        ROWS[request % len(ROWS)] = Row(None)
        SESSIONS[request % 64] = SESSIONS.pop(request % 64)
        time.sleep(0.001)


threading.Thread(target=serve, daemon=True).start()
print(os.getpid(), flush=True)
for _ in sys.stdin:  # Python has no heap dump; tools start from this graph
    began = time.monotonic()
    graph = {id(one): [id(other) for other in gc.get_referents(one)] for one in gc.get_objects()[::10]}
    print(10 * (time.monotonic() - began), flush=True)
os._exit(0)
