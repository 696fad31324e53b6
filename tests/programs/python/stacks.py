"""Usage: stacks.py SCENARIO. Leaks from malloc, with nothing but the standard library."""

import asyncio
import ctypes
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

ROUNDS, BYTES = 150, 1 << 20
malloc = ctypes.CDLL(None).malloc
# A framework, in a folder that is not the user's.
framework = {"malloc": malloc}
source = "def descend(depth, size): return descend(depth - 1, size) if depth else malloc(size)"
exec(compile(source, f"{sys.base_prefix}/lib/python3/framework.py", "exec"), framework)


def repeat(request):
    for _ in range(ROUNDS):
        request()
        time.sleep(0.02)


def größe():
    # A line that lies before the last one that ran, after many without code.
    #
    #
    return malloc(  # threads
        sum(
            [BYTES // 2 for _ in range(2)],
        )
    )


def threads():
    thread = threading.Thread(target=repeat, args=(größe,))
    thread.start()
    thread.join()


def deep():
    repeat(lambda: framework["descend"](200, BYTES))  # deep


def submit():
    with ThreadPoolExecutor(1) as pool:

        def request():
            pool.submit(bytearray, BYTES)
            pool.submit(malloc, BYTES)  # submit
            pool.submit(bytearray, BYTES).result()

        repeat(request)


def to_thread():
    async def serve():
        for _ in range(ROUNDS):
            await asyncio.to_thread(framework["descend"], 1, BYTES)  # to_thread
            await asyncio.sleep(0.02)

    asyncio.run(serve())


def resubmit():
    done = threading.Event()

    def step(left):
        malloc(BYTES)  # resubmit
        time.sleep(0.02)
        return pool.submit(step, left - 1) if left else done.set()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(step, ROUNDS)
        done.wait()


globals()[sys.argv[1]]()
