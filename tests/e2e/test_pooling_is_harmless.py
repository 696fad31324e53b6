"""Correct programs that the pool or a budget could break, on real engines."""

import os
import subprocess
import sys

import onnx
import pytest
from onnx import TensorProto, helper
from support import BUILD, CACHE, MIB, PROGRAMS
from watching import SOURCES, watch

REFUSED = "out of host memory"
PAIRS = ["ggml", "torch"]


def environment(**variables):
    return os.environ | {"PYTHONPATH": str(BUILD / "python")} | {name: str(value) for name, value in variables.items()}


def lines(stdout):
    return [line.split(": ", 1) for line in stdout.splitlines()]


def run(*command, **variables):
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment(**variables))
    assert result.returncode == 0, result.stderr
    return lines(result.stdout)


def run_watched(folder, options, *command, **variables):
    watched = watch(folder, *command, options=tuple(options.split()), env=environment(**variables))
    assert watched.status == 0, watched.stderr
    return lines(watched.stdout), watched


def notes(watched):
    return " ".join(watched.stderr.split())


def write_model(path, operator, domain=""):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n"]) for name in "xy")
    graph = helper.make_graph([helper.make_node(operator, ["x"], ["y"], domain=domain)], "one", [x], [y])
    versions = [helper.make_opsetid("", 13), helper.make_opsetid("test", 1)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=versions), path)
    return path


def native(model, version="onnxruntime"):
    return PROGRAMS / "onnxruntime_settings", CACHE / "conda" / version / "lib/libonnxruntime.so", model


@pytest.fixture(scope="module")
def relu(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("relu") / "relu.onnx", "Relu")


@pytest.fixture(params=["c", "c-1.16", "python"])
def client(request, relu):
    python = sys.executable, SOURCES / "python/onnxruntime_settings.py", relu
    return {"c": native(relu), "c-1.16": native(relu, "onnxruntime-old"), "python": python}[request.param]


def assert_only_last_is_refused(found):
    assert [outcome for _, outcome in found[:-1]] == ["ok"] * (len(found) - 1), found
    assert REFUSED in found[-1][1]


@pytest.mark.parametrize("steps", ["session shrink small large", "shrink session small large"])
def test_a_run_may_ask_to_shrink_the_arena(client, steps, tmp_path):
    assert_only_last_is_refused(run_watched(tmp_path, "--budget 32M", *client, *steps.split())[0])


def test_a_run_may_ask_to_shrink_the_arena_after_the_librarys_call(client, tmp_path):
    command = *client, "scope", "session", "shrink", "small", "large"
    assert_only_last_is_refused(run(*command, SCOPE_BUDGET=32 * MIB))
    assert_only_last_is_refused(run_watched(tmp_path, "", *command, SCOPE_BUDGET=32 * MIB)[0])


def test_the_engine_still_hears_of_a_devices_arena(client, tmp_path):
    found, _ = run_watched(tmp_path, "--pool", *client, "session", "shrink-gpu", "small")
    assert "gpu:0" in dict(found)["small"]


@pytest.mark.parametrize("steps", ["v2 session", "session v2 session", "session v2 share session"])
def test_a_second_kind_of_shared_arena_keeps_the_budget(client, steps, tmp_path):
    found, watched = run_watched(tmp_path, "--budget 32M", *client, *steps.split(), "small", "large")
    assert_only_last_is_refused(found)
    assert "takes the place of the CPU arena" in notes(watched)


def test_the_first_kind_of_shared_arena_is_left_alone_after_a_pooled_session(client, tmp_path):
    found, watched = run_watched(tmp_path, "--budget 32M", *client, "session", "v1", "session", "shrink", "large")
    assert {outcome for _, outcome in found} == {"ok"}
    assert "outside the pool and its budgets: the program has registered" in notes(watched)


@pytest.mark.parametrize("version", ["onnxruntime", "onnxruntime-old"])
@pytest.mark.parametrize("steps", ["session unregister", "session v2 unregister unregister", "v1 session unregister"])
def test_removing_a_shared_allocator_ends_as_it_would_and_keeps_the_budget(relu, version, steps, tmp_path):
    command = *native(relu, version), *steps.split(), "session", "large"
    found, _ = run_watched(tmp_path, "--budget 32M", *command)
    assert found[:-1] == run(*command)[:-1]
    assert REFUSED in found[-1][1]


@pytest.mark.parametrize("step", ["create-shared", "release-shared"])
def test_a_call_for_the_cpu_devices_shared_allocator_ends_as_it_would(relu, step, tmp_path):
    command = *native(relu), "session", step, "session", "large"
    found, _ = run_watched(tmp_path, "--budget 32M", *command)
    assert found[:-1] == run(*command)[:-1]
    assert REFUSED in found[-1][1]


def test_naming_a_scope_again_takes_the_place_of_a_shared_arena(relu):
    assert_only_last_is_refused(run(*native(relu), "scope", "v2", "scope", "session", "large", SCOPE_BUDGET=32 * MIB))


def test_a_parallel_loop_is_lent_what_the_budget_refuses(tmp_path):
    command = *native(write_model(tmp_path / "looping.onnx", "Looping", "test")), "operator"
    steps = "session", "small", "small"
    found, watched = run_watched(tmp_path, "--budget 32M", *command, *steps)
    assert {outcome for _, outcome in found} == {"ok"}
    assert watched.findings("out-of-memory") and "it was lent that memory" in notes(watched)
    assert {outcome for _, outcome in run(*command, "scope", *steps, SCOPE_BUDGET=32 * MIB)} == {"ok"}


def test_attention_is_served_or_refused_under_any_budget():
    assert {outcome for _, outcome in run(sys.executable, SOURCES / "python/attention.py")} == {"same", "refused"}


@pytest.mark.parametrize("version", ["onnxruntime", "onnxruntime-old"])
@pytest.mark.parametrize("steps", ["session large-async", "parallel session large"])
def test_an_operator_on_the_engines_thread_is_still_refused(relu, version, steps, tmp_path):
    assert_only_last_is_refused(run_watched(tmp_path, "--budget 32M", *native(relu, version), *steps.split())[0])


def test_an_openmp_region_is_lent_memory_unless_pytorch_passes_the_error_on(tmp_path):
    command = PROGRAMS / "blocks_torch", "openmp"
    expected = [["in a kernel", "3"], ["in parallel_for", "0"], ["outside", "0"]]
    found, watched = run_watched(tmp_path, "--budget 8M", *command)
    assert found == expected == run(*command, SCOPE_BUDGET=8 * MIB)
    assert watched.findings("out-of-memory") and "it was lent that memory" in notes(watched)


@pytest.mark.parametrize("engine", PAIRS)
def test_an_engines_block_may_go_to_free_and_mallocs_to_the_engine(engine, tmp_path):
    command = PROGRAMS / f"blocks_{engine}", "mismatch"
    found, _ = run_watched(tmp_path, "--budget 8M", *command)
    assert dict(found) == {"taken": str(2 * MIB), "left": "0"}
    assert dict(run(*command, SCOPE_BUDGET=8 * MIB))["left"] == "0"


@pytest.mark.parametrize("engine", [*PAIRS, "onnxruntime"])
def test_scopes_that_are_gone_leave_nothing_that_grows(engine):
    found = dict(run(PROGRAMS / f"blocks_{engine}", "scopes"))
    assert int(found["after"]) - int(found["before"]) < 40_000, "4 bytes for each of 10,000 scopes"


def test_an_engine_whose_scope_is_gone_never_charges_a_newer_one():
    found = run(PROGRAMS / "blocks_torch", "device-scopes", LD_LIBRARY_PATH=BUILD / "cuda-test-driver")
    assert found == [["misplaced", "0"]]


@pytest.mark.parametrize("engine", [*PAIRS, "onnxruntime"])
def test_a_failure_of_the_pools_bookkeeping_does_not_reach_the_engine(engine):
    found = dict(run(PROGRAMS / f"blocks_{engine}", "faults", LD_PRELOAD=PROGRAMS / "libfailing_malloc.so"))
    assert int(found["failed"]) > 20 and found["unsound"] == "0", found


@pytest.mark.parametrize("engine", [*PAIRS, "onnxruntime"])
def test_a_child_names_a_scope_though_its_parent_was_naming_one(engine):
    assert run(PROGRAMS / f"blocks_{engine}", "fork") == [["status", "0"]]


@pytest.mark.parametrize(
    ("scenario", "results"),
    [("at_once", "0 0 2 2 2 2"), ("after_a_failure", "0 0 2 2 2 2"), ("pitched", "2"), ("garbage", "0")],
)
def test_a_device_budget_admits_just_what_fits(scenario, results, tmp_path):
    command = sys.executable, SOURCES / "python/device_requests.py", scenario
    found, _ = run_watched(tmp_path, "--budget cuda:0=8M", *command, LD_LIBRARY_PATH=BUILD / "cuda-test-driver")
    assert found == [[results]]
