"""What the Python library adds to the rules: sites, errors, callbacks, the collector and threads."""

import asyncio
import copy
import ctypes
import gc
import io
import pickle
import threading
import weakref
from pathlib import Path

import numpy
import pytest
import tenure
from support import line_of

HERE = Path(__file__)


@pytest.fixture
def scope():
    with tenure.assert_no_leaks(), tenure.Scope("test") as made:
        yield made


@pytest.fixture
def eager_pressure():
    tenure.set_pressure_window(0)
    gc.disable()
    yield
    gc.enable()
    tenure.set_pressure_window(1)


def test_why_names_each_holder_and_the_users_line(scope):
    weights = scope.allocate(1 << 20, name="weights")
    context = scope.allocate("4K", name="context", zeroed=True)  # the context
    context.retain(weights)
    array = numpy.from_dlpack(context)  # the array
    assert weights.close() is tenure.HELD
    assert weights.close() is tenure.ALREADY_CLOSED
    why = weights.why()
    assert '"context"' in why and f"{HERE.name}:{line_of(HERE, '# the context')}" in why
    (lease,) = (entry for entry in context.why().entries if entry.role is tenure.Role.LEASES)
    assert (lease.file, lease.line) == (__file__, line_of(HERE, "# the array"))
    assert scope.live_bytes == (1 << 20) + array.size


def test_sites_stay_right_while_code_comes_and_goes(scope):
    for line in range(1, 6000):
        names = {"scope": scope}
        exec(compile("\n" * (line % 97) + "made = scope.allocate(1)", "generated.py", "exec"), names)
        with names["made"] as made:
            assert made.describe().entries[0].line == line % 97 + 1


def test_site_capture_can_be_off(scope):
    tenure.capture_sites(False)
    try:
        assert scope.allocate(1).describe().entries[0].file == ""
    finally:
        tenure.capture_sites(True)


def test_a_refusal_is_a_memory_error_with_the_report(scope):
    model = tenure.Scope("model", owner=scope, budget={"host": "1M"})
    model.allocate("600K", name="cache")
    with pytest.raises(MemoryError, match='"model"') as raised:
        model.allocate("600K")
    error = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(error, tenure.OutOfMemory) and error.status == "OVER_BUDGET"
    (refused,) = (entry for entry in error.report.entries if entry.role is tenure.Role.REFUSED)
    assert (refused.bytes, refused.limit_bytes) == (600 << 10, 1 << 20)
    model.set_budget(None)
    model.allocate("600K")
    assert (model.usage().live_count, model.usage().limit_bytes) == (2, None)


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda s: s.allocate(-1), ValueError, "-1 is negative"),
        (lambda s: s.allocate(1 << 64), ValueError, "too large"),
        (lambda s: s.allocate(1 << 55), MemoryError, "host"),
        (lambda s: s.allocate(1.5), TypeError, "float"),
        (lambda s: s.allocate(None), TypeError, "NoneType"),
        (lambda s: s.allocate("lots"), ValueError, "lots"),
        (lambda s: s.allocate(1, name=3), TypeError, "expected a str"),
        (lambda s: s.allocate(1, name="a\0b"), ValueError, "null character"),
        (lambda s: s.allocate(1, name="\ud800"), ValueError, "surrogate"),
        (lambda s: s.allocate(1, nmae="a"), TypeError, "no option 'nmae'"),
        (lambda s: s.allocate(1, "name"), TypeError, "one size"),
        (lambda s: s.allocate(name="a"), TypeError, "one size"),
        (lambda s: s.allocate(size=1, stream=0), TypeError, "not int"),
        (lambda s: s.allocate(1).as_array(side=tenure.Side.DEVICE), ValueError, "no device side"),
        (lambda s: s.allocate(1, space="gpu"), ValueError, "gpu"),
        (lambda s: s.allocate(1, space="cuda:63"), tenure.Unavailable, "(?i)cuda"),
        (lambda s: s.allocate(1, alignment=3), ValueError, "alignment"),
        (lambda s: s.allocate(1).fill(256), ValueError, "more than 255"),
        (lambda s: s.allocate(1).read(0, 1 << 60), IndexError, "offset 0"),
        (lambda s: s.allocate(1).read(2), IndexError, "offset 2"),
        (lambda s: s.allocate(1).write(b"ab"), IndexError, "2 bytes"),
        (lambda s: s.allocate(1).read_into(b"a"), BufferError, "read-only"),
        (lambda s: s.allocate(1).retain("weights"), TypeError, "not str"),
        (lambda s: s.allocate(1).retain(s), tenure.WrongKind, "scope"),
        (lambda s: s.adopt(None), ValueError, "None"),
        (lambda s: s.adopt([], "close"), TypeError, "callable"),
        (lambda s: s.unload(float("nan")), ValueError, "nan"),
        (lambda s: tenure.Scope("a", owner=s, budget="-1"), ValueError, "-1"),
        (lambda s: tenure.Scope.process().close(), ValueError, "process scope"),
        (lambda s: tenure.Buffer().close(), tenure.Error, "handle"),
        (lambda s: copy.copy(s), TypeError, "Scope"),
        (lambda s: copy.copy(s.allocate(1).lease()), TypeError, "lease"),
    ],
)
def test_bad_input_gets_an_error_that_names_it(scope, call, kind, words):
    with pytest.raises(kind, match=words):
        call(scope)


@pytest.mark.parametrize(
    "use",
    [memoryview, numpy.from_dlpack, numpy.asarray, tenure.Buffer.read, tenure.Buffer.lease, lambda b: b.allocate(1)],
)
def test_use_after_close_raises_closed(scope, use):
    with scope.allocate(8) as buffer:
        pass
    with pytest.raises(tenure.Closed):
        use(buffer)
    assert buffer.closed and "destroyed" in repr(buffer)


def test_an_adopted_object_is_closed_and_let_go(scope):
    file = io.BytesIO()
    adopted = scope.adopt(file, size="1K", reservation=scope.reserve(10))
    with pytest.raises(tenure.AlreadyAdopted):
        scope.adopt(file)
    lease = adopted.lease()
    assert adopted.close() is tenure.HELD
    assert lease.value is file and not file.closed and scope.live_bytes == 1024
    lease.release()
    assert file.closed
    with pytest.raises(tenure.Closed):
        _ = lease.value
    watcher = weakref.ref(file)
    del file
    assert watcher() is None


def test_a_ctypes_pointer_is_adopted_by_address(scope):
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    pointer = ctypes.c_void_p(libc.malloc(16))
    assert scope.adopt(pointer, libc.free, type="block").lease().address == pointer.value


def test_a_destructors_exception_is_the_cause(scope):
    with pytest.raises(tenure.DestructorFailed) as raised:
        scope.adopt(object(), lambda _: 1 / 0).close()
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_an_executor_chooses_when_the_destructor_runs(scope):
    queued, freed = [], []
    assert scope.adopt(7, freed.append, executor=queued.append).close() is tenure.HELD
    assert freed == []
    queued.pop()()
    assert freed == [7]


def test_unload_waits_for_another_thread(scope):
    model = tenure.Scope("model", owner=scope)
    lease = model.allocate(10, name="weights").lease()
    with pytest.raises(tenure.StillHeld, match="weights"):
        model.unload()
    threading.Timer(0.01, lease.release).start()
    model.unload(60)
    assert model.live_bytes == 0


def test_closing_during_calls_on_other_threads_is_safe(scope):
    data, seen = bytes([7]) * (4 << 20), set()

    def use(buffer, started):
        try:
            while True:
                buffer.write(data)
                started.set()
                seen.add(int(numpy.from_dlpack(buffer)[-1]))
        except tenure.Closed:
            seen.add("closed")

    for _ in range(10):
        buffer, started = scope.allocate(len(data)), threading.Event()
        threads = [threading.Thread(target=use, args=(buffer, started)) for _ in range(2)]
        for thread in threads:
            thread.start()
        assert started.wait(60)
        buffer.close()
        for thread in threads:
            thread.join()
        tenure.purge()
    assert seen - {7} == {"closed"} and scope.live_bytes == 0


def test_the_collector_closes_a_scope_only_when_its_members_have_gone_too():
    buffer = tenure.Scope("forgotten").allocate(10).view(0, 5)
    tenure.drain()
    assert not buffer.closed
    watched = tenure.Scope.borrow(buffer.scope.handle)
    with pytest.warns(ResourceWarning, match='unclosed scope "forgotten"') as caught:
        del buffer
    assert caught[0].filename == __file__
    tenure.drain()
    assert watched.state is tenure.State.DESTROYED


def test_a_long_chain_of_wrappers_goes_without_recursion(scope):
    inner = scope
    for _ in range(100_000):
        inner = inner.allocate(0)
    del inner
    assert scope.usage().live_count == 100_000


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_pressure_collects_garbage_before_it_refuses(eager_pressure):
    with tenure.Scope("model", budget="1M") as scope:
        buffer = scope.allocate("700K")
        garbage = tenure.Scope("garbage")
        garbage.adopt(numpy.from_dlpack(buffer))
        garbage.cycle = garbage
        del garbage
        assert buffer.close() is tenure.HELD
        assert scope.allocate("700K").nbytes == 700 << 10


def test_pressure_callbacks_are_rate_limited(scope, eager_pressure):
    calls = []
    scope.set_budget(10)
    cache = scope.allocate(10)

    def evict(*request):
        calls.append(request)
        cache.close()

    tenure.add_pressure_callback(evict)
    scope.allocate(6)
    tenure.set_pressure_window(3600)
    with pytest.raises(tenure.OverBudget):
        scope.allocate(6)
    tenure.remove_pressure_callback(evict)
    assert calls == [("host", 6)]


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_the_test_helper_says_what_was_left():
    with tenure.Scope("model") as model:
        model.allocate(1, name="older")

        @tenure.assert_no_leaks()
        async def leaves_a_slice():
            model.allocate(1, name="slice")  # the slice

        with pytest.raises(AssertionError, match=rf'"slice".*:{line_of(HERE, "# the slice")} ') as raised:
            asyncio.run(leaves_a_slice())
        assert "older" not in str(raised.value)
        with pytest.raises(AssertionError, match='"dropped".*garbage collector'), tenure.assert_no_leaks():
            tenure.Scope("dropped")
        with pytest.raises(AssertionError, match="lease"), tenure.assert_no_leaks(), model.allocate(1) as buffer:
            view = memoryview(buffer)
        view.release()
        for _ in range(10_000):
            model.allocate(0)
        with pytest.raises(AssertionError, match="1 more than"), tenure.assert_no_leaks():
            model.allocate(0)


def test_copies_encodings_and_figures(scope):
    packed = scope.allocate(16, encoded=True, alignment="4K")
    packed.write(b"abcdef")
    packed.set_encoding(4, decoded_bytes=100, encoding=2)
    assert packed.info() == tenure.BufferInfo("host", tenure.BufferFlags.ENCODED, 4, 16, 100, 2)
    assert packed.lease().address % 4096 == 0
    plain = scope.allocate(6, zeroed=True)
    plain.copy_from(packed)
    plain.copy_range(5, packed, 1, 1)
    assert plain.read() == b"abcd\0b"
    with scope.allocate("8M"):
        assert tenure.figures().general_bytes >= 8 << 20
    tenure.purge("host")
    assert tenure.figures().cached_bytes < 8 << 20


def test_a_workspace_reuses_its_block(scope):
    loop = tenure.Workspace("loop", owner=scope, size="4K", overflow=tenure.Overflow.FAIL)
    addresses = set()
    for _ in range(3):
        addresses.add(loop.allocate(1000).lease().address)
        assert loop.reset() is tenure.RELEASED
    assert len(addresses) == 1 and loop.info().cycles == 3
    with pytest.raises(tenure.OutOfMemory):
        loop.allocate("1M")


def test_a_plan_shares_memory_and_reserves_all_or_nothing(scope):
    plan = tenure.Plan()
    plan.add_slot(capacity="2K")
    first, second, third = (plan.add_buffer("1K", start, start + 2) for start in range(3))
    assert plan.solve(0)
    assert plan.place(first).offset == plan.place(third).offset != plan.place(second).offset
    arena = tenure.Arena("arena", owner=scope)
    scope.set_budget(100)
    with pytest.raises(tenure.OverBudget):
        plan.reserve(arena)
    assert [(need.status, need.refused_bytes) for need in plan.needs()] == [("OVER_BUDGET", 2048)]
    scope.set_budget(None)
    plan.reserve(arena)
    assert plan.place(first).buffer.nbytes == scope.live_bytes == 2048


def test_a_graph_is_planned_in_an_allocator_that_outlives_the_plan(scope):
    events = []

    class Engine:
        def allocate(self, size):
            events.append(size)
            return 0x10000

        def free(self, address):
            events.append(address)

    plan = tenure.Plan()
    plan.add_slot(allocator=Engine())
    source = plan.add_node(1024, input=True)
    doubled = plan.add_node(1024, [source], in_place=[source])
    half = plan.add_node(512, view_of=doubled, view_offset=512, output=True)
    plan.solve()
    assert plan.place(half).offset == 512
    with tenure.Arena(owner=scope) as arena:
        plan.reserve(arena)
        del plan
        gc.collect()
    assert events == [1024, 0x10000]
