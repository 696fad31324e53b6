"""A program written against the released Python API. Never edit it: if it fails, the library broke its promise.

Usage: client.py SCALE.onnx. It needs a CUDA driver with one device.
"""

import contextlib
import ctypes
import sys
from collections.abc import Callable, Iterator

import numpy
import onnxruntime
import tenure


@contextlib.contextmanager
def fails(*kinds: type[BaseException]) -> Iterator[None]:
    try:
        yield
    except tenure.Error as error:
        assert all(isinstance(error, kind) for kind in kinds) and error.status and error.report, error
    else:
        raise AssertionError(f"no {kinds}")


def holds(scope: tenure.Scope) -> None:
    weights = scope.allocate("4K", name="weights", zeroed=True, alignment=256, long_lived=True)
    context = scope.allocate(64, name="context")
    context.retain(weights)
    with fails(tenure.WouldCycle):
        weights.retain(context)
    with weights.lease(tenure.Access.READ) as lease:
        assert (lease.nbytes, lease.space, lease.address % 256) == (4096, "host", 0) and lease.handle
        assert (weights.close(), weights.close()) == (tenure.HELD, tenure.ALREADY_CLOSED)
        roles = {entry.role for entry in weights.why().entries}
        assert roles >= {tenure.Role.SUBJECT, tenure.Role.RETAINS, tenure.Role.LEASES}
    assert "context" in weights.why() and weights.closed and weights.state is tenure.State.HELD
    with fails(tenure.StillHeld):
        weights.unload(timeout=0.001)
    with fails(tenure.Closed, ValueError):
        weights.lease()
    context.unretain(weights)
    entry = tenure.Buffer.borrow(context.handle).describe().entries[0]
    assert (entry.name, entry.bytes, entry.kind, entry.function) == ("context", 64, tenure.Kind.OBJECT, "holds")
    assert context.close() is tenure.RELEASED


def budgets(scope: tenure.Scope) -> None:
    pressed = []

    def on_pressure(space: str, wanted: int) -> None:
        pressed.append(space)

    tenure.set_pressure_window(0)
    tenure.add_pressure_callback(on_pressure)
    with tenure.Scope("inner", owner=scope, budget={"host": "8K"}) as inner:
        with fails(tenure.OverBudget, tenure.OutOfMemory, MemoryError):
            inner.allocate(8193)
        tenure.remove_pressure_callback(on_pressure)
        moved = scope.allocate(4096)
        moved.move_to(inner)
        assert moved.derive(1024, name="derived").scope is inner and "host" in pressed
        usage = inner.usage("host")
        assert (usage.live_count, usage.live_bytes, usage.limit_bytes, inner.live_bytes) == (2, 5120, 8192, 5120)
        assert len(inner.list().entries) == 3
        inner.set_budget(None, space="host")
        inner.seal()
        with fails(tenure.Sealed):
            inner.allocate(1)


def foreign_objects(scope: tenure.Scope) -> None:
    destroyed: list[object] = []
    posted: list[Callable[[], object]] = []
    engine = {"layers": 6}
    reservation = scope.reserve("1M")
    adopted = scope.adopt(
        engine, destroyed.append, name="e", type="Engine", size="1M", reservation=reservation, executor=posted.append
    )
    with adopted.lease() as lease:
        assert lease.value is engine
    with fails(tenure.AlreadyAdopted):
        scope.adopt(engine, type="Engine")
    adopted.close()
    posted.pop()()
    assert destroyed == [engine]
    with fails(tenure.DestructorFailed):
        scope.adopt([], destructor=list.pop).close()


def buffers(scope: tenure.Scope) -> None:
    text, packed = scope.allocate(64), scope.allocate(64, encoded=True)
    text.write(b"abc", offset=8)
    packed.copy_range(0, text.view(8, 3, name="word"), 1, 2)
    packed.set_encoding(2, decoded_bytes=100, encoding=7)
    target = bytearray(1)
    packed.read_into(target, offset=1)
    assert (packed.read(), target, packed.nbytes, packed.info().capacity) == (b"bc", b"c", 2, 64)
    with fails(tenure.OutOfRange, IndexError):
        text.read(60, size=8)
    assert packed.collect() == 64 and tenure.BufferFlags.IS_COLLECTED in packed.info().flags
    with fails(tenure.Collected):
        packed.lease()
    packed.restore()


def arrays(scope: tenure.Scope) -> None:
    numbers = numpy.arange(6, dtype=numpy.float32)
    wrapped = scope.wrap(numbers, name="numbers")
    matrix = numpy.from_dlpack(wrapped.as_array("float32", (2, -1)))
    matrix[1, 0] = 9
    assert numbers[3] == 9 and memoryview(wrapped.as_array(readonly=True)).readonly
    assert numpy.asarray(wrapped).shape == (6,) and wrapped.close() is tenure.HELD


def workspaces(scope: tenure.Scope) -> None:
    with tenure.Workspace("step", owner=scope, size="4K", overflow=tenure.Overflow.SPILL, learning_cycles=0) as step:
        step.allocate(4096)
        step.allocate(64)
        assert (step.info().used_bytes, step.info().spilled_bytes, step.reset()) == (4096, 64, tenure.RELEASED)


def devices(scope: tenure.Scope) -> None:
    first, second = scope.create_stream("cuda:0"), scope.wrap_stream(0, device="cuda:0")
    options: tenure.BufferOptions = {"space": "cuda:0", "mirrored": True, "pinned_mirror": True, "stream": first}
    mirror, pinned = scope.allocate(256, **options), scope.allocate(256, space="pinned")
    pinned.fill(5)
    mirror.copy_from(pinned, stream=first)
    second.wait_for(first)
    second.synchronize()
    with mirror.lease(tenure.Access.READ, side=tenure.Side.HOST) as lease:
        assert ctypes.string_at(lease.address, 2) == b"\5\5"
    assert tenure.device_count() == 1 and first.cuda_stream and mirror.space == "cuda:0"
    assert tenure.traffic("cuda:0", tenure.Direction.TO_DEVICE).bytes == 256
    assert tenure.figures("cuda:0").general_bytes >= 256
    assert numpy.from_dlpack(mirror, device="cpu", copy=True)[255] == 5


class Chunks:
    def __init__(self) -> None:
        self.out: dict[int, object] = {}

    def allocate(self, size: int) -> int:
        memory = ctypes.create_string_buffer(size)
        self.out[ctypes.addressof(memory)] = memory
        return ctypes.addressof(memory)

    def free(self, address: int) -> None:
        del self.out[address]


def plans(scope: tenure.Scope) -> None:
    plan, chunks = tenure.Plan(), Chunks()
    slot = plan.add_slot("host", capacity="1K", max_chunk=0, allocator=chunks)
    plan.add_buffer(1024, 0, 1, name="early", slot=slot, alignment=64)
    late = plan.add_buffer(1024, 1, 2)
    assert plan.solve(time_limit=0, threads=1)
    with tenure.Arena("arena", owner=scope) as arena:
        plan.reserve(arena)
        (need,) = plan.needs()
        assert (need.fit, need.status, need.required_bytes, len(chunks.out)) == (tenure.Fit.FITS, "OK", 1024, 1)
        assert plan.place(late).buffer is not None
    graph = tenure.Plan()
    graph.add_slot()
    source = graph.add_node(1024, input=True)
    relu = graph.add_node(1024, [source], in_place=[source])
    half = graph.add_node(512, view_of=relu, view_offset=512, output=True)
    assert graph.solve() and graph.place(half).offset == 512 and not chunks.out


def engines(scope: tenure.Scope) -> None:
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(sys.argv[1], tenure.pool_onnxruntime(scope))
    (doubled,) = session.run(None, {"x": numpy.ones(1024, numpy.float32)})
    assert doubled[0] == 2 and scope.usage().peak_bytes >= 4096
    with fails(tenure.Unavailable):
        tenure.pool_llama(scope)


tenure.capture_sites(True)
tenure.start_recording("recording")
for part in (holds, budgets, foreign_objects, buffers, arrays, workspaces, devices, plans):
    with tenure.assert_no_leaks():
        client = tenure.Scope("client", budget="64M")
        part(client)
        client.unload(10)
tenure.snapshot()
tenure.drain()
tenure.release_graph_memory()
tenure.purge()
tenure.release_context("cuda:0")
assert tenure.__version__ and tenure.Scope.process().live_bytes == 0
with tenure.Scope("engines") as client:
    engines(client)
print("passed")
