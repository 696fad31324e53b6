"""How long tenure serve takes to answer /metrics, while other clients fetch the page."""

import http.client
import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from viewing import served

SECONDS = 20


@dataclass
class Scrapes:
    waits: list[float]
    pages: int


def seconds_to_fetch(address: str, path: str) -> float:
    start = time.monotonic()
    connection = http.client.HTTPConnection(address, timeout=120)
    connection.request("GET", path)
    response = connection.getresponse()
    assert response.status == 200 and response.read()
    connection.close()
    return time.monotonic() - start


def fetch_until(address: str, path: str, end: float, pause: float) -> list[float]:
    waits = []
    while time.monotonic() < end:
        waits.append(seconds_to_fetch(address, path))
        time.sleep(pause)
    return waits


def scrape(recording: Path, clients: int) -> Scrapes:
    """The scraper has a process of its own, so that it does not wait for the clients' interpreter."""
    with served(recording) as address, multiprocessing.Pool(1) as scraper, ThreadPoolExecutor(clients or 1) as readers:
        end = time.monotonic() + SECONDS
        waits = scraper.apply_async(fetch_until, (address, "/metrics", end, 0.1))
        pages = [readers.submit(fetch_until, address, "/", end, 0) for _ in range(clients)]
        return Scrapes(waits.get(), sum(len(one.result()) for one in pages))
