"""sentence-transformers under Models or a home-made cache. run.py explains the arguments."""

import contextlib
import gc
import sys
import threading
import time
import traceback
from collections import Counter, OrderedDict
from functools import partial
from pathlib import Path
from typing import Any

import tenure
from sentence_transformers import SentenceTransformer  # type: ignore[import-not-found]

mode, budget, trace, *folders = sys.argv[1:]
models = tenure.Models(budget) if mode == "models" else None
cache: OrderedDict[str, Any] = OrderedDict()
lock = threading.Lock()
events: list[str] = []


def load(folder: str) -> Any:
    events.append("load")
    model = SentenceTransformer(folder, device="cpu")
    # Its tokenizer is for one thread at a time.
    model.lock = threading.Lock()
    return model


def cached(folder: str) -> contextlib.nullcontext[Any]:
    with lock:
        cache[folder] = cache.pop(folder) if folder in cache else load(folder)
        if len(cache) > len(folders) // 3:
            cache.popitem(last=False)
        return contextlib.nullcontext(cache[folder])


def run(model: Any, folder: str) -> None:
    # A Python object cannot be used after its death, so this asks whether it is still counted.
    if models and not models.stats(folder).loaded:
        events.append("stale")
    with model.lock:
        model.encode("hi")


def serve(folder: str, pause: float) -> None:
    with models.lease(folder) if models else cached(folder) as model:
        run(model, folder)
        time.sleep(pause)
        run(model, folder)


def replay(line: str) -> None:
    began = time.monotonic()
    for request in line.split():
        due, index, pause = map(int, request.split(":"))
        time.sleep(max(0, began + due / 1000 - time.monotonic()))
        try:
            serve(folders[index], pause / 1000)
        except Exception:
            events.append("failure")
            traceback.print_exc()


for folder in folders if models else ():
    assert models
    models.add(folder, partial(load, folder), file=folder)
threads = [threading.Thread(target=replay, args=(line,)) for line in Path(trace).read_text().splitlines()]
load(folders[0]).encode("hi")
events.clear()
gc.collect()
tenure.purge()
print("ready", flush=True)
sys.stdin.read(1)
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
counts = Counter(events)
print(counts["load"], counts["failure"], counts["stale"], models.stats().failures if models else 0, flush=True)
sys.stdin.read(1)
