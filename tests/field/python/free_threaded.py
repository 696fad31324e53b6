"""On free-threaded Python 3.14, each worker keeps its top scores as a view of the whole array."""

# needs: conda/field-python314t
# kind: leak
# holder: held best
# bytes: 150 x 1M

import sys
import threading

import load
import numpy

assert not sys._is_gil_enabled()
CATALOGUE = numpy.linspace(1, 0, 1 << 18, dtype=numpy.float32)


class Statistics(threading.local):
    def __init__(self):
        self.best = []


STATISTICS = Statistics()


def rank(request):
    scores = CATALOGUE * request  # GUILTY
    STATISTICS.best.append(scores[:10].copy() if load.HEALTHY else scores[:10])


load.run(150, rank)
