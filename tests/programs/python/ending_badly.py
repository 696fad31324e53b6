"""Forks and then exits with everything still alive, while daemon threads are inside tenure."""

import os
import threading
import time

import tenure

scope = tenure.Scope("never closed")
scope.adopt(object(), lambda _: print("a destructor ran at exit"))
buffer = scope.allocate("4M", zeroed=True)
exports = memoryview(buffer), buffer.__dlpack__(), buffer.lease(), scope.wrap(bytearray(8))

if (child := os.fork()) == 0:
    os._exit(scope.allocate(1, zeroed=True).read()[0])
assert os.waitpid(child, 0)[1] == 0


def forever(work):
    while True:
        work()


for work in (
    lambda: buffer.fill(1),
    lambda: scope.allocate("2M").close(),
    lambda: scope.adopt(object(), lambda _: time.sleep(0.001)).close(),
    lambda: memoryview(buffer).release(),
):
    threading.Thread(target=forever, args=(work,), daemon=True).start()
time.sleep(0.05)
