"""Native memory under each kind of holder, a line for each. It needs only the standard library."""

import collections
import ctypes
import functools
import gc
import sys
import threading
import time

SIZE = 256 << 10
SESSIONS, CALLBACKS, ERRORS, NUMBERS = {}, [], [], []
SCRATCH = threading.local()
RECENT = collections.deque(maxlen=1000)
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p


class Session:
    def __init__(self, state):
        self.state = state


class Job:
    def __init__(self, data):
        self.data, self.finish = data, self.end

    def end(self):
        pass


def listener():
    captured = bytearray(SIZE)  # closure
    return lambda: len(captured)


def fail():
    body = bytearray(SIZE)  # traceback
    raise ValueError(len(body))


@functools.lru_cache(maxsize=4000)
def cached(step):
    return bytearray(SIZE + step)  # lru_cache


def faults(step, local):
    SESSIONS[f"user-{step}"] = Session(memoryview(bytearray(SIZE))[:1])  # global
    NUMBERS.append(id(SESSIONS[f"user-{step}"].state.obj))
    CALLBACKS.append(listener())
    try:
        fail()
    except ValueError as error:
        ERRORS.append(error)
    SCRATCH.buffers.append(bytearray(SIZE))  # thread
    local.append(bytearray(SIZE))  # local
    ctypes.memset(libc.malloc(SIZE), 1, SIZE)  # lost


def harmless(step, _):
    cached(step)
    RECENT.append(bytearray(SIZE))  # deque
    Job(bytearray(2 * SIZE))  # garbage


def calm(*_):
    bytearray(4 * SIZE)


def main():
    gc.disable()
    SCRATCH.buffers, local = [], []
    for step in range(int(sys.argv[2]) if sys.argv[2:] else 200):
        globals()[sys.argv[1]](step, local)
        time.sleep(0.025)


main()
