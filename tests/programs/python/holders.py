"""Native memory under each kind of holder, a line for each. It needs only the standard library."""

import collections
import ctypes
import functools
import gc
import sys
import threading
import time

SIZE = 256 << 10
SESSIONS, CALLBACKS, ERRORS, VIEWS = {}, [], [], []
SCRATCH = threading.local()
RECENT = collections.deque(maxlen=1000)
libc = ctypes.CDLL(None)
libc.malloc.restype = libc.calloc.restype = ctypes.c_void_p


class Block:
    def __init__(self, address):
        self.address = address

    def __del__(self, free=libc.free, pointer=ctypes.c_void_p):
        free(pointer(self.address))


class Session:
    def __init__(self, state):
        self.state = state


class Job:
    def __init__(self, data):
        self.data, self.finish = data, self.end

    def end(self):
        pass


def listener():
    captured = Block(libc.malloc(SIZE))  # closure
    return lambda: captured.address


def fail():
    body = Block(libc.malloc(SIZE))  # traceback
    raise ValueError(bool(body))


@functools.lru_cache(maxsize=4000)
def cached(step):
    return Block(libc.malloc(SIZE + step))  # lru_cache


def faults(step, local):
    SESSIONS[f"user-{step}"] = Session(Block(libc.malloc(SIZE)))  # global
    VIEWS.append(memoryview(bytearray(SIZE))[:1])  # view
    CALLBACKS.append(listener())
    try:
        fail()
    except ValueError as error:
        ERRORS.append(error)
    SCRATCH.buffers.append(Block(libc.malloc(SIZE)))  # thread
    local.append(Block(libc.malloc(SIZE)))  # local
    ctypes.memset(libc.malloc(SIZE), 1, SIZE)  # lost


def harmless(step, _):
    cached(step)
    RECENT.append(Block(libc.malloc(SIZE)))  # deque
    Job(Block(libc.malloc(2 * SIZE)))  # garbage


def chain(step, last):
    node = libc.malloc(SIZE)  # chain
    ctypes.memset(node, 0, SIZE)
    if last:
        ctypes.c_void_p.from_address(last.pop()).value = node
    else:
        SESSIONS["first"] = ctypes.c_void_p(node)
    last.append(node)
    # A bare number that only native code keeps, as it does what id() gave.
    if step == 10:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object([node]))


def links_to(address, count):
    for _ in range(count):
        link = libc.malloc(24)
        ctypes.c_void_p.from_address(link).value, address = address, link
    return address


def chain_with_shortcut(step, last):
    chain(step, last)
    if step == 40:
        VIEWS.append(ctypes.c_void_p(links_to(last[0], 20)))


def chain_with_counter(step, last):
    chain(step, last)
    # A dict's version is a counter, which in Python 3.12 soon reaches the addresses of a heap that lies low.
    if step % 10 == 5:
        VIEWS.append({})
        ctypes.c_uint64.from_address(id(VIEWS[-1]) + 24).value = last[0]


def chain_with_stale_slot(step, last):
    chain(step, last)
    # The unused end of a list's table has whatever was there before.
    if step % 10 == 5:
        VIEWS.append([None] * 200)
        VIEWS[-1].pop()
        (ctypes.c_uint64 * 200).from_address(ctypes.c_uint64.from_address(id(VIEWS[-1]) + 24).value)[199] = last[0]


def chain_with_library_shortcuts(step, last):
    chain(step, last)
    if step % 10 == 5:
        setattr(threading, f"stale_{step}", ctypes.c_void_p(links_to(last[0], 5)))


def chain_over_heaps(step, last):
    # A thread's first heap of 64 MiB is closed, and small links then use up what was left at its end.
    def lead_through_full_heap():
        CALLBACKS.extend(Block(libc.calloc(1, 100_000)) for _ in range(700))
        SESSIONS["first"].value = links_to(SESSIONS["first"].value, 5000)

    chain(step, last)
    if step == 0:
        thread = threading.Thread(target=lead_through_full_heap)
        thread.start()
        thread.join()


def calm(*_):
    Block(libc.malloc(4 * SIZE))


def main():
    gc.disable()
    SCRATCH.buffers, local = [], []
    for step in range(int(sys.argv[2]) if sys.argv[2:] else 200):
        globals()[sys.argv[1]](step, local)
        time.sleep(0.025)


main()
