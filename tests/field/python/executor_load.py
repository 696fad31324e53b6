"""A pool's thread runs the library's loader itself, so no frame of the program is on the stack that allocates."""

# needs: venv
# kind: leak
# holder: held PREFETCHED
# bytes: 100 x 2M

import tempfile
from concurrent.futures import ThreadPoolExecutor

import load
import numpy

LOADERS = ThreadPoolExecutor(1)
PREFETCHED = {}


def handle(path, shard):
    PREFETCHED[shard + 1] = LOADERS.submit(numpy.load, path)  # GUILTY
    if shard in PREFETCHED:
        embeddings = PREFETCHED.pop(shard) if load.HEALTHY else PREFETCHED[shard]
        embeddings.result().argmax()


with tempfile.NamedTemporaryFile(suffix=".npy") as file:
    numpy.save(file.name, numpy.ones((2048, 256), numpy.float32))
    load.run(100, lambda request: handle(file.name, request))
