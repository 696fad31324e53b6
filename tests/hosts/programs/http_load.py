"""Asks the server on $PORT for a path from four threads, and prints each different answer. Usage: http_load.py PATH"""

import gzip
import os
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

THREADS, LEAST_REQUESTS, LEAST_SECONDS = 4, 40, 1.5


def ask():
    # A connection for each request, so that every worker gets some.
    connection = HTTPConnection("127.0.0.1", int(os.environ["PORT"]), timeout=30)
    connection.request("GET", sys.argv[1], headers={"Accept-Encoding": "gzip", "Connection": "close"})
    response = connection.getresponse()
    body, encoding = response.read(), response.getheader("Content-Encoding", "plain")
    connection.close()
    body = gzip.decompress(body) if encoding == "gzip" else body
    return f"{response.status} {encoding} {len(body)} {zlib.crc32(body):08x}"


def keep_asking(_):
    answers = [ask()]
    end = time.monotonic() + LEAST_SECONDS
    while len(answers) < LEAST_REQUESTS or time.monotonic() < end:
        answers.append(ask())
        time.sleep(0.005)
    return answers


with ThreadPoolExecutor(THREADS) as pool:
    print(*sorted({answer for answers in pool.map(keep_asking, range(THREADS)) for answer in answers}), sep="\n")
