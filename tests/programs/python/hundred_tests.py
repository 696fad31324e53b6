"""Of these tests on ONNX Runtime, one leaks."""

import os

import numpy
import onnxruntime
import pytest

AUDIT, CACHE = [], []


@pytest.fixture(scope="session")
def session():
    return onnxruntime.InferenceSession(os.environ["MODEL"])


@pytest.fixture
def outputs():
    return []


def score(session):
    return session.run(None, {"x": numpy.ones(1000, numpy.float32)})[0]  # made here


@pytest.mark.parametrize("number", range(99))
def test_scores(session, outputs, number):
    outputs.append(score(session))
    cycle = [score(session)]
    cycle.append(cycle)
    if number == 57:
        AUDIT.append(score(session)[:1])


@pytest.mark.tenure_keeps
def test_fills_a_cache(session):
    CACHE.append(score(session))
