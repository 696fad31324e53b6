"""The traffic of a pair: a fixed number of requests, spread over six seconds."""

import asyncio
import os
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HEALTHY = os.environ["TWIN"] == "healthy"
MODELS = Path(os.environ["MODELS"])
SECONDS, LINGER = 6, 0.5


def schedule(requests):
    """Each request's number, and the moment at which the next is due."""
    start = time.monotonic()
    return [(n, start + SECONDS * (n + 1) / requests + LINGER * (n + 1 == requests)) for n in range(requests)]


def run(requests, handler):
    with ThreadPoolExecutor(2) as pool:
        for number, due in schedule(requests):
            pool.submit(handler, number).result()
            time.sleep(max(0, due - time.monotonic()))


async def run_async(requests, handler):
    for number, due in schedule(requests):
        await asyncio.create_task(handler(number))
        await asyncio.sleep(due - time.monotonic())


def get(port, path):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}") as reply:
        return reply.read()


def http(requests, port, path):
    run(requests, lambda number: get(port, f"{path}/{number}"))
