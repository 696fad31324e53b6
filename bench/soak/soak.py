"""Usage: soak.py SECONDS MODEL... Eight threads call the models at random, while each is loaded again in turn."""

import importlib
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy

onnxruntime = importlib.import_module("onnxruntime")


def load(path: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def request(session: Any, length: int) -> None:
    floats, tokens = numpy.zeros(length * 4096, numpy.float32), numpy.zeros((1, length), numpy.int64)
    session.run(None, {node.name: floats if node.name == "x" else tokens for node in session.get_inputs()})


def serve(sessions: list[Any], chance: random.Random, stopping: threading.Event) -> int:
    served = 0
    while not stopping.wait(chance.random() * 0.4):
        request(chance.choice(sessions), chance.randrange(2, 32))
        served += 1
    return served


def main(seconds: float, models: list[str]) -> None:
    onnxruntime.disable_telemetry_events()
    sessions, stopping, swaps = [load(model) for model in models], threading.Event(), 0
    deadline = time.monotonic() + seconds
    with ThreadPoolExecutor(8) as threads:
        workers = [threads.submit(serve, sessions, random.Random(seed), stopping) for seed in range(8)]
        while time.monotonic() < deadline:
            time.sleep(4)
            sessions[swaps % len(models)] = load(models[swaps % len(models)])
            swaps += 1
        stopping.set()
    print(f"{sum(worker.result() for worker in workers)} requests, {swaps} swaps")


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2:])
