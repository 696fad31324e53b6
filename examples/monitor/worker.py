"""Usage: worker.py [--leak] [--seconds N]. A stand-in for a service, which answers 50 requests a second."""

import argparse
import time

answered: list[bytearray] = []


def rerank() -> bytearray:
    return bytearray(512 << 10)


def handle_request(leak: bool) -> None:
    scores = rerank()
    if leak:
        answered.append(scores)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--leak", action="store_true")
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args()
    end = time.monotonic() + options.seconds
    while time.monotonic() < end:
        handle_request(options.leak)
        time.sleep(0.02)
