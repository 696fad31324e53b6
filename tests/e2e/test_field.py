"""A part of the field suite is run, and the recordings of pairs that need more libraries are replayed."""

import os
import subprocess
import sys

import pytest
import run
import stored
from pairs import HERE, MODELS, all_pairs, build
from score import COLUMNS, read_truth, score
from support import report

PAIRS = {pair.name: pair for pair in all_pairs()}
LIVE = ["java-djl-translator", "java-ffm-arena", "python-ort-values", "python-torch-autograd", "dotnet-llama-swap"]
# What tenure is known to miss. docs/contributing/benchmarks.md gives the causes.
MISSES = {"python-arrow-features": set(COLUMNS)}
# These are told from the user's code by files that are installed beside them, which a recording does not have.
NEED_THEIR_FILES = {"python-pillow-target"}


def misses(name, faulty, healthy):
    return {
        column for column, is_earned in score(read_truth(PAIRS[name].source), faulty, healthy).items() if not is_earned
    }


@pytest.mark.parametrize(
    "name", [name for name, pair in PAIRS.items() if not pair.quick and name not in NEED_THEIR_FILES]
)
def test_replay(name):
    assert misses(name, *(report(stored.FOLDER / f"{name}.{twin}") for twin in run.TWINS)) <= MISSES.get(name, set())


def test_live(tmp_path):
    subprocess.run(
        [sys.executable, HERE / "models.py", MODELS], check=True, env=os.environ | {"PYTHONPATH": ":".join(sys.path)}
    )
    for name in LIVE:
        build(PAIRS[name])
        reports = [run.watch(PAIRS[name], twin, tmp_path) for twin in run.TWINS]
        assert not misses(name, *reports), (tmp_path / f"{name}.faulty.txt").read_text()[-3000:]
