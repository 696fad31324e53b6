"""Real engines on the pool, through the library and through `tenure run --pool` and `--budget`."""

import os
import re
import subprocess
import sys
from functools import cache

import dotnet_support as dotnet
import numpy
import onnx
import pytest
from djl_support import DJL_JARS, TORCH, djl_environment
from onnx import TensorProto, helper, numpy_helper
from support import BUILD, CACHE, MIB, PROGRAMS, ROOT, TENURE, line_of, output_of, tenure
from tiny_llama import write_tiny_llama
from watching import SOURCES, compile_java, watch

ORT_SOURCE = ROOT / "tests/adapters/pooled_onnxruntime.cpp"
BUDGET = 40 * MIB
ENVIRONMENT = {"PYTHONPATH": str(BUILD / "python"), "OMP_NUM_THREADS": "1"}


def write_dense_model(path, custom_operator=False):
    """2 MiB of weights, and 4 KiB of scratch space for each row of the input."""
    random = numpy.random.default_rng(0)
    shapes = {"up": (256, 1024), "down": (1024, 256)}
    weights = [numpy_helper.from_array(random.random(shape, numpy.float32), name) for name, shape in shapes.items()]
    steps = [("MatMul", ["x", "up"], ["wide"]), ("Relu", ["wide"], ["lit"]), ("MatMul", ["lit", "down"], ["y"])]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 256]) for name in "xy")
    nodes = [helper.make_node(*step) for step in steps]
    if custom_operator:
        nodes[-1].output[0] = "narrow"
        nodes.append(helper.make_node("Same", ["narrow"], ["y"], domain="test"))
    versions = [helper.make_opsetid("", 13), helper.make_opsetid("test", 1)]
    graph = helper.make_graph(nodes, "dense", [x], [y], weights)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=versions), path)
    return path


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    return write_dense_model(tmp_path_factory.mktemp("dense") / "dense.onnx")


@pytest.fixture(scope="module")
def programs(tmp_path_factory, dense):
    """Each one's command and variables."""
    folder = tmp_path_factory.mktemp("programs")
    classes = compile_java(folder, SOURCES / "java/Pooled.java", jars=f"{BUILD}/java/tenure.jar:{DJL_JARS}")
    java = ("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classes, "Pooled")
    native = (PROGRAMS / "pooled_onnxruntime", dense, "serve")
    return {
        "onnxruntime": (native, {}),
        "onnxruntime-python": ((sys.executable, SOURCES / "python/pooled.py", "onnxruntime", dense), {}),
        "onnxruntime-java": ((*java, "onnxruntime", dense), {}),
        "llama": ((PROGRAMS / "pooled_llama", write_tiny_llama(folder / "tiny.gguf")), {}),
        "torch-python": ((TORCH / "bin/python", SOURCES / "python/pooled.py", "torch"), {}),
        "torch-java": ((*java, "torch"), djl_environment()),
    }


ENGINES = ["onnxruntime", "onnxruntime-python", "onnxruntime-java", "llama", "torch-python", "torch-java"]


def facts(stdout):
    return dict(line.split(": ", 1) for line in stdout.splitlines() if ": " in line)


def run(program, **variables):
    command, own = program
    environment = os.environ | own | ENVIRONMENT | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment)
    assert result.returncode == 0, result.stderr
    return facts(result.stdout)


def run_watched(folder, program, *options, **variables):
    command, own = program
    watched = watch(folder, *command, options=options, env=os.environ | own | ENVIRONMENT | variables)
    assert watched.status == 0, watched.stderr
    return facts(watched.stdout), watched


@pytest.fixture(scope="module")
def default(programs):
    return cache(lambda engine: run(programs[engine]))


def assert_refused_then_served(found, expected):
    assert found.get("large", "refused") == "refused" != expected["large"]
    assert found["small"] == expected["small"]
    assert "out of host memory" in found.get("refused", "out of host memory")
    assert found.get("uncaught", "0") == found.get("left", "0") == "0"


@pytest.mark.parametrize("engine", ENGINES)
def test_one_call_charges_a_scope_whose_budget_refuses_only_the_large_request(programs, default, engine):
    found = run(programs[engine], SCOPE_BUDGET=BUDGET)
    assert_refused_then_served(found, default(engine))
    assert 256 * 1024 <= int(found["peak"]) <= BUDGET


@pytest.mark.parametrize("engine", ENGINES)
def test_a_budget_refuses_the_large_request_of_an_unmodified_program(programs, default, engine, tmp_path):
    found, watched = run_watched(tmp_path, programs[engine], "--budget", "40M")
    assert_refused_then_served(found, default(engine))
    (refusal,) = watched.findings("out-of-memory")
    assert refusal["live_bytes"] >= 64 * MIB
    assert "no engine on the pool" not in watched.stderr
    if engine == "onnxruntime-java":
        assert refusal["site"]["line"] == line_of(SOURCES / "java/Pooled.java", "// the run")


@pytest.mark.parametrize("engine", ["onnxruntime", "onnxruntime-python", "llama", "torch-python"])
def test_outputs_are_identical_and_the_bytes_are_the_pools(programs, default, engine, tmp_path):
    # Under the agent, so that the library's scope must win over --pool.
    found, _ = run_watched(tmp_path, programs[engine], "--pool", SCOPE_BUDGET=str(1 << 30))
    assert [found[key] for key in ("large", "small")] == [default(engine)[key] for key in ("large", "small")]
    assert int(found["peak"]) >= 64 * MIB


def test_an_output_outlives_its_session_and_its_scope(programs, default):
    found = run(programs["onnxruntime"], SCOPE_BUDGET=1 << 30)
    assert (found["outliving"], found["held"], found["left"]) == (str(64 * 256 * 4), "1", "0")
    assert found["small"] == default("onnxruntime")["small"]


@pytest.mark.parametrize(("engine", "size"), [("onnxruntime", "2.0"), ("onnxruntime-python", "2.0"), ("llama", "7.0")])
def test_a_budget_too_small_for_the_model_says_what_was_needed(programs, engine, size, tmp_path):
    found, watched = run_watched(tmp_path, programs[engine], "--budget", "1K")
    assert "small" not in found
    assert f"needs a budget of at least {size} MiB" in found.get("failed", watched.stderr)
    assert watched.findings("out-of-memory")


@pytest.mark.parametrize("mebibytes", [7.1, 7.6, 8.2, 9])
def test_llama_survives_a_refusal_at_any_step(programs, mebibytes):
    found = run(programs["llama"], SCOPE_BUDGET=int(mebibytes * MIB))
    assert (found["loaded"], found["left"]) == ("1", "0")


def test_a_llama_context_decodes_again_after_a_refusal(programs):
    found = run(((*programs["llama"][0], "decode"), {}), SCOPE_BUDGET=BUDGET)
    assert (found["all logits"], found["last logits"], found["left"]) == ("-2", "0", "0")


def test_dotnet_is_asked_to_collect_before_a_refusal(programs, tmp_path):
    contexts = dotnet.build(SOURCES / "dotnet/Contexts.csproj")
    command = dotnet.command(contexts, programs["llama"][0][1], "drop")
    # The program drops 15 contexts, which do not all fit, and this keeps the collector from running by itself.
    variables = {"LD_LIBRARY_PATH": str(CACHE / "conda/llama/lib"), "DOTNET_GCgen0size": "10000000"}
    _, watched = run_watched(tmp_path, (command, variables), "--budget", "16M")
    assert watched.findings("out-of-memory") == []


@pytest.mark.parametrize("scenario", [("spike", 20), ("swap", 10)], ids=lambda scenario: scenario[0])
def test_resident_memory_comes_back(dense, scenario, tmp_path):
    found, _ = run_watched(tmp_path, ((PROGRAMS / "pooled_onnxruntime", dense, scenario[0]), {}), "--pool")
    assert int(found["after"]) - int(found["before"]) < scenario[1] * MIB


def test_a_leak_in_the_pool_is_reported_and_counted_once(dense, tmp_path):
    _, watched = run_watched(tmp_path, ((PROGRAMS / "pooled_onnxruntime", dense, "leak"), {}), "--pool")
    leak = watched.only_leak()
    assert (leak["type"], leak["site"]["line"]) == ("OrtValue", line_of(ORT_SOURCE, "// the run"))
    (process,) = watched.report["processes"]
    assert sum(process["parts"].values()) == process["resident_bytes"]
    assert process["scopes"][0]["peak_bytes"] >= leak["live_bytes"] > 8 * MIB
    # The parts come from a survey that can be 1.5 seconds old.
    assert process["parts"]["tenure_pool"] > 4 * MIB
    # What the session keeps in malloc is no part of the pool.
    (session,) = (one["live_bytes"] for one in process["objects"] if one["type"] == "OrtSession")
    assert process["parts"]["engine_objects"] < min(session + 2 * MIB, leak["live_bytes"])
    assert "outside the pool" in " ".join(watched.stderr.split())


def test_a_programs_own_allocator_is_left_alone_and_named(dense, default, tmp_path):
    program = (PROGRAMS / "pooled_onnxruntime", dense, "own-allocator"), {}
    found, watched = run_watched(tmp_path, program, "--budget", "40M")
    assert found["large"] == default("onnxruntime")["large"]
    assert "registered an allocator of its own" in " ".join(watched.stderr.split())


@pytest.mark.parametrize("scenario", ["serve", "no-options"])
def test_sessions_with_custom_operators_or_no_options_are_pooled(default, scenario, tmp_path):
    model = write_dense_model(tmp_path / "model.onnx", custom_operator=scenario == "serve")
    program = (PROGRAMS / "pooled_onnxruntime", model, scenario), {}
    found, _ = run_watched(tmp_path, program, "--budget", "40M", "--guard")
    assert_refused_then_served(found, default("onnxruntime"))


def test_an_older_engine_is_pooled(onnx_models, tmp_path):
    (library,) = (CACHE / "conda/onnxruntime-old/lib").glob("libonnxruntime.so.1.*")
    watched = watch(tmp_path, PROGRAMS / "ort_dlopen_client", onnx_models, "output", library, 16, options=("--pool",))
    assert watched.report["processes"][0]["scopes"][0]["peak_bytes"] >= watched.only_leak()["live_bytes"] > 0


def test_the_examples_in_the_manual(tmp_path):
    page, examples = (ROOT / "docs/engines.md").read_text(), ROOT / "examples/engines"
    (excerpt,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert excerpt in (examples / "scoped.py").read_text()
    environment = os.environ | ENVIRONMENT | {"PATH": f"{TENURE.parent}:{os.environ['PATH']}"}
    (transcript,) = re.findall(r"```console\n\$ (.*?)\n(.*?)```", page, re.DOTALL)
    for command, output in (transcript, ("python scoped.py", output_of("engines/scoped.py"))):
        words = [examples / word if word.endswith(".py") else word for word in command.split()]
        result = subprocess.run(words, capture_output=True, text=True, timeout=120, env=environment, cwd=tmp_path)
        assert (result.returncode, result.stdout) == (0, output), result.stderr


def test_pool_says_when_it_reached_no_engine(tmp_path):
    assert "no engine on the pool" in watch(tmp_path, "sleep", "0.1", options=("--pool",)).stderr


@pytest.mark.parametrize(
    ("budgets", "cause"),
    [(["lots"], "lots"), (["gpu=1G"], "gpu"), (["cuda:64=1G"], "cuda:63"), (["1G", "host=2G"], "has a budget already")],
)
def test_a_bad_budget_runs_nothing(budgets, cause, tmp_path):
    result = tenure("run", *(f"--budget={budget}" for budget in budgets), "--", "touch", "ran", cwd=tmp_path)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert cause in result.stderr


def test_a_device_budget_limits_what_an_engine_takes_from_the_driver(tmp_path):
    script = """if True:
        import ctypes
        cuda, context, block = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
        cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxPushCurrent_v2(context)
        print(*(cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(size << 20)) for size in (6, 6, 1)))"""
    environment = os.environ | {"LD_LIBRARY_PATH": str(BUILD / "cuda-test-driver")}
    watched = watch(tmp_path, sys.executable, "-c", script, options=("--budget", "cuda:0=8M"), env=environment)
    assert watched.stdout == "0 2 0\n"
    assert [finding["space"] for finding in watched.findings("out-of-memory")] == ["cuda:0"]


def test_the_csharp_calls(dense):
    tests = dotnet.build(dotnet.BINDING / "Tenure.Tests/Tenure.Tests.csproj")
    variables = {"WEIGHTY_MODEL": str(dense), "LD_LIBRARY_PATH": str(CACHE / "conda/onnxruntime/lib")}
    result = dotnet.run(tests, "EngineTests", variables=variables)
    assert result.returncode == 0, result.stdout + result.stderr
