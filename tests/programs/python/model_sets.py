"""`tenure.Models`, with real memory. It runs each `test_` function, on any Python and without pytest."""

import asyncio
import contextlib
import mmap
import os
import signal
import sys
import tempfile
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import tenure
from tenure import _recipes

MIB = 1 << 20
KEPT = []


class Model:
    """Like a SentenceTransformer, it has no `close`."""

    def __init__(self, megabytes=20):
        self.weights = bytearray(b"w") * (megabytes * MIB)


class Session(Model):
    def close(self):
        self.weights = None


def failure(kind, action):
    try:
        action()
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


def use(models, *names, **options):
    with models.lease(*names, **options):
        pass


@contextlib.contextmanager
def three(budget, load=Model):
    with tenure.Models(budget=budget) as models:
        for name in "abc":
            models.add(name, load=load, size="20M")
        yield models


def test_a_loops_variable_does_not_keep_the_last_model():
    with three("30M") as models:
        for name in "abcabc":
            with models.lease(name, timeout=30) as model:
                assert len(model.weights) == 20 * MIB
        del model
        exec("for name in 'abc':\n  with models.lease(name) as model: assert model.weights", {"models": models})
        assert (models.stats().loads, models.stats().loaded) == (9, 1)
    with three("50M") as models:
        for names in ("ab", "ca", "bc"):
            with models.lease(*names) as (first, second):
                assert first is not second


def test_a_closed_model_may_stay_referenced():
    with three("30M", Session) as models:
        with models.lease("a") as first:
            assert first.weights
        use(models, "b")
        assert (first.weights, models.stats().failures) == (None, 0)
        assert abs(models.stats("a").size_bytes - 20 * MIB) < 2 * MIB


def test_threads_never_see_a_closed_model():
    def request(number):
        with models.lease("aabc"[number % 4]) as model:
            time.sleep(0.001)
            return len(model.weights)

    with three("50M", Session) as models, ThreadPoolExecutor(16) as threads:
        assert set(threads.map(request, range(200))) == {20 * MIB}
        assert models.stats().evictions > 0


def test_another_models_first_use_does_not_hide_an_unload():
    def mapped():
        with tempfile.TemporaryFile() as file:
            file.truncate(20 * MIB)
            return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)

    def touched(weights):
        weights[:: mmap.PAGESIZE]
        return weights

    with tenure.Models("100M") as models, mapped() as other:
        models.add("a", lambda: touched(mapped()), lambda weights: (weights.close(), touched(other)), size="40M")
        use(models, "a")
        models.unload("a")
        assert models.stats().failures == 0


def test_a_variable_that_outlasts_its_lease_by_a_moment_is_no_failure():
    with three("50M") as models:
        with models.lease("a") as late:
            models.replace("a", Model)
        while not models.stats().unreturned_bytes:
            time.sleep(0.001)
        del late
        models.unload("a")
        assert models.stats().failures == 0


def test_each_kind_of_holder_is_named():
    def keeping(part, make):
        return lambda: (model := make(), KEPT.append(part(model)))[0]

    for load, expected in [
        (keeping(lambda model: lambda: model, Model), "still alive: held by KEPT -> [*] -> model, captured by"),
        (keeping(lambda model: model, lambda: Model().weights), "still alive: held by KEPT -> [*] (bytearray)"),
        (
            keeping(lambda pair: pair[0], lambda: (Model(), "tokenizer")),
            "not come back: a Model that it had is held by KEPT",
        ),
        (keeping(lambda model: model.weights, Session), "its memory has not come back"),
    ]:
        with tenure.Models("100M") as models:
            models.add("a", load, size="20M")
            use(models, "a")
            assert expected in str(error := failure(tenure.StillHeld, lambda: models.unload("a"))), error
            assert abs(models.stats().unreturned_bytes - 20 * MIB) < 2 * MIB
            assert models.stats().failures == 1
            KEPT.clear()
            models.unload("a")
            assert models.stats().live_bytes == 0


def test_an_unloader_that_raises_is_quoted():
    with tenure.Models("100M") as models:
        models.add("a", Model, lambda model: (KEPT.append(model), 1 / 0), size="20M")
        use(models, "a")
        assert "the unloader raised ZeroDivisionError" in str(failure(tenure.StillHeld, lambda: models.unload("a")))
        KEPT.clear()


def test_a_loader_that_raises_is_the_cause_and_keeps_nothing():
    def load():
        half = Model()
        KEPT.append(weakref.ref(half))
        raise OSError("no such file")

    with tenure.Models("100M") as models:
        models.add("a", load, size="20M")
        models.add("nested", lambda: use(models, "a"))
        error = failure(tenure.LoadFailed, lambda: use(models, "a"))
        assert isinstance(error.__cause__, OSError) and "OSError: no such file" in str(error)
        assert KEPT.pop()() is None
        assert isinstance(failure(tenure.LoadFailed, lambda: use(models, "nested")).__cause__, tenure.WouldCycle)
        assert models.stats().live_bytes == 0


def test_a_wait_ends_by_time_or_by_a_signal():
    gate = threading.Event()
    with tenure.Models("100M") as models:
        models.add("a", gate.wait, size="20M")
        assert "its loader is still running" in str(failure(TimeoutError, lambda: use(models, "a", timeout=0.01)))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        failure(KeyboardInterrupt, lambda: (signal.setitimer(signal.ITIMER_REAL, 0.2), use(models, "a", timeout=None)))
        assert "waiting" not in models.why()
        gate.set()
        use(models, "a")
        assert models.stats().loads == 1


def test_a_lease_that_is_never_returned_is_named():
    with three("30M") as models:
        line = sys._getframe().f_lineno + 1
        models.lease("a").__enter__()
        assert f"model_sets.py:{line}" in str(failure(MemoryError, lambda: use(models, "b", timeout=0.05)))
        assert models.close() is tenure.HELD
        failure(tenure.Closed, lambda: use(models, "a"))


def test_asyncio_waits_without_a_thread():
    async def load():
        await gate.wait()
        return Model()

    async def requests(models, names):
        for name in names:
            async with models.lease(name) as model:
                await asyncio.sleep(0)
                assert model.weights

    async def main():
        async with tenure.Models("30M") as models:
            for name in "abc":
                models.add(name, load, size="20M")
            cancelled = asyncio.create_task(requests(models, "a"))
            await asyncio.sleep(0.05)
            cancelled.cancel()
            await asyncio.wait([cancelled])
            assert "waiting" not in models.why()
            gate.set()
            await requests(models, "abc")
            await asyncio.gather(*(requests(models, names) for names in ("abca", "bcab", "aaab")))

    gate = asyncio.Event()
    asyncio.run(main())


def test_a_loops_variable_is_emptied_while_its_model_is_being_unloaded():
    witness, seen = _recipes.Witness, []

    def spy(model):
        seen.append(id(model) in _recipes.identities())
        return witness(model)

    with mock.patch.object(_recipes, "Witness", spy), three("30M") as models:
        use(models, "a")
        use(models, "b")
    assert seen and all(seen)


def test_versions_pins_and_idle_timeouts():
    with three("50M", Session) as models:
        with models.lease("a") as old:
            models.replace("a", Session, size="20M", idle_timeout=0.01, pinned=True)
            with models.lease("a") as new:
                assert new is not old and old.weights
        for name in "bcb":
            use(models, name)
        assert old.weights is None and new.weights
        models.pin("a", False)
        while new.weights:
            time.sleep(0.01)


def test_a_forked_child_loads_for_itself():
    with three("30M") as models:
        use(models, "a")
        if not (child := os.fork()):
            use(models, "a")
            use(models, "b")
            os._exit(0 if (models.stats().hits, models.stats().loads, models.stats().loaded) == (1, 1, 1) else 1)
        assert os.waitpid(child, 0)[1] == 0
        assert models.stats("a").loaded == 1


def test_an_adopted_object_counts_until_it_dies():
    for make in (Model, lambda: Model().weights):
        with tenure.Scope("models", budget="30M") as scope:
            KEPT.append(make())
            adopted = scope.adopt(KEPT[0], name="first", size="20M")
            assert "still alive: held by KEPT" in str(failure(tenure.StillHeld, scope.unload))
            assert scope.live_bytes == 20 * MIB
            KEPT.clear()
            adopted.unload()
            assert scope.live_bytes == 0


def test_why_knows_of_an_object_that_outlives_its_close():
    with tenure.Scope("models") as scope:
        KEPT.append(Model())
        adopted = scope.adopt(KEPT[0], size="20M")
        assert adopted.close() is tenure.RELEASED
        assert "still alive: held by KEPT" in adopted.why()
        failure(tenure.StillHeld, adopted.unload)
        KEPT.clear()
        assert "alive" not in adopted.why()


def test_bad_arguments():
    assert tenure.Models({"host": "50%"}).stats().budget_bytes > 0
    failure(ValueError, lambda: tenure.Models("plenty"))
    with tenure.Models(1 << 30) as models:
        failure(TypeError, lambda: models.add("a", Model()))
        failure(ValueError, lambda: models.add("a", Model, size={"cuda:0": "1G"}))
        failure(ValueError, lambda: use(models, "absent"))
        failure(TypeError, lambda: use(models, "a", 30))
        failure(ValueError, lambda: use(models, "a", timeout=-1))


for test in [value for name, value in globals().items() if name.startswith("test_")]:
    test()
    print("passed:", test.__name__, flush=True)
