"""One function makes tensors for a cache of 64, which is full within a second, and for a log that has no bound."""

# needs: conda/torch
# kind: leak
# holder: held SAMPLES
# bytes: 120 x 512K

from collections import deque

import load
import torch

CACHE = {}
SAMPLES = deque(maxlen=4 if load.HEALTHY else None)


def features(seed, length):
    return torch.full((length,), float(seed))  # GUILTY


def product(number):
    if number not in CACHE:
        CACHE[number] = features(number, 1 << 19)
    return CACHE[number]


def handle(request):
    query = features(request, 1 << 17)  # CALLER
    SAMPLES.append(query)
    return [float(product((request * 8 + n) % 64)[: len(query)] @ query) for n in range(8)]


load.run(120, handle)
