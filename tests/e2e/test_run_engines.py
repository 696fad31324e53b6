"""Unmodified programs on llama.cpp, PyTorch, ONNX Runtime's Python module and the CUDA test driver."""

import os
import sys

import dotnet_support
import pytest
from djl_support import DJL_JARS, TORCH, djl_environment
from support import BUILD, CACHE, MIB, PROGRAMS, ROOT, line_of
from tiny_llama import write_tiny_llama
from watching import SOURCES, compile_java, watch

SCRIPT = SOURCES / "python" / "unmodified.py"
TWINS = pytest.mark.parametrize("form", ["leak", "fixed"])


@pytest.fixture(scope="module")
def llama_model(tmp_path_factory):
    return write_tiny_llama(tmp_path_factory.mktemp("llama") / "tiny.gguf")


def by_line(findings):
    return {finding["site"]["line"]: finding for finding in findings}


@TWINS
@pytest.mark.parametrize("runtime", [dotnet_support.OLDEST, dotnet_support.NEWEST])
def test_csharp_forgets_one_llama_context_in_four(tmp_path, llama_model, form, runtime):
    program = dotnet_support.build(SOURCES / "dotnet" / "Contexts.csproj")
    variables = {**os.environ, "LD_LIBRARY_PATH": CACHE / "conda" / "llama" / "lib", "DOTNET_STARTUP_HOOKS": program}
    watched = watch(tmp_path, *dotnet_support.command(program, llama_model, form, runtime=runtime), env=variables)
    assert watched.stderr.count("the program's own hook ran") == 1
    if form == "fixed":
        return watched.assert_no_leak()
    leak = watched.only_leak()
    assert (leak["type"], leak["live_count"]) == ("llama_context", int(watched.stdout))
    assert (leak["site"]["function"], leak["site"]["file"]) == (
        "LlamaStory.Llama.Open",
        str(ROOT / "examples/dotnet/llama/Llama.cs"),
    )
    caller = leak["stack"][leak["stack"].index(leak["site"]) + 1]
    assert (caller["function"], caller["line"]) == (
        "Contexts.Program.Answer",
        line_of(SOURCES / "dotnet" / "Program.cs", "// answer"),
    )


@TWINS
def test_linked_llama_objects_and_a_models_contexts(tmp_path, llama_model, form):
    watched = watch(tmp_path, PROGRAMS / "llama_client", llama_model, form)
    if form == "fixed":
        assert watched.report["findings"] == []
        return watched.assert_no_leak()
    lines = {
        name: line_of(SOURCES / "llama_client.c", f"/* {name} */") for name in ("model", "context", "batch", "sampler")
    }
    leaks = by_line(watched.findings("leak"))
    assert {line: (leak["type"], leak["live_count"]) for line, leak in leaks.items()} == {
        lines[name]: (f"llama_{name}", 30) for name in ("context", "batch", "sampler")
    }
    kv_cache = 2 * 2 * 256 * 256 * 2
    assert 30 * kv_cache <= leaks[lines["context"]]["live_bytes"] <= 30 * (kv_cache + 4 * MIB)
    assert leaks[lines["batch"]]["live_bytes"] == 30 * (100 * (4 + 4 + 4 + 8 + 8 + 1) + 8)
    model, contexts = watched.report["processes"][0]["models"]
    assert (model["name"], model["site"]["line"], contexts["site"]["line"]) == (
        "tiny.gguf",
        lines["model"],
        lines["context"],
    )
    assert model["bytes"] == pytest.approx(llama_model.stat().st_size, rel=0.01)
    watched.assert_explained()


def test_the_guard_keeps_a_llama_model_for_its_context(tmp_path, llama_model):
    watched = watch(tmp_path, PROGRAMS / "llama_client", llama_model, "misuse", options=("--guard",))
    assert (watched.status, watched.stdout) == (0, "0 -1\n")
    findings = by_line(watched.report["findings"])
    assert findings[line_of(SOURCES / "llama_client.c", "/* early */")]["kind"] == "release-in-use"
    assert findings[line_of(SOURCES / "llama_client.c", "/* again */")]["kind"] == "double-release"


@TWINS
def test_python_keeps_small_views_of_outputs(tmp_path, onnx_models, form):
    watched = watch(tmp_path, sys.executable, "-I", SCRIPT, "views", form, onnx_models / "scale.onnx")
    assert [one["live_count"] for one in watched.report["processes"][0]["objects"] if one["type"] == "OrtSession"] == [
        1
    ]
    if form == "fixed":
        return watched.assert_no_leak()
    leak = watched.only_leak()
    assert (leak["type"], leak["site"]["file"], leak["site"]["line"]) == (
        "OrtValue",
        str(SCRIPT),
        line_of(SCRIPT, "# views"),
    )
    assert 140 <= leak["live_count"] <= 150
    assert leak["live_bytes"] == leak["live_count"] * 65536 * 4


@TWINS
def test_python_keeps_tensors_in_a_list_that_is_freed_at_exit(tmp_path, form):
    watched = watch(
        tmp_path, TORCH / "bin" / "python", SCRIPT, "tensors", form, env={**os.environ, "OMP_NUM_THREADS": "1"}
    )
    if form == "fixed":
        return watched.assert_no_leak()
    leak = watched.only_leak()
    assert (leak["type"], leak["site"]["line"]) == ("torch.Storage", line_of(SCRIPT, "# tensors"))
    assert 140 <= leak["live_count"] <= 150
    assert leak["live_bytes"] == leak["live_count"] * 64 * 1024 * 4


@pytest.mark.parametrize("version", ["310", "311", "312", "313", "314"])
def test_each_python_gets_its_line_and_keeps_its_sitecustomize(tmp_path, version):
    python = sys.executable if version == "311" else CACHE / "conda" / f"python{version}" / "bin" / "python"
    (tmp_path / "sitecustomize.py").write_text("print('customized')")
    watched = watch(tmp_path, python, SCRIPT, "bytes", "leak", env={**os.environ, "PYTHONPATH": str(tmp_path)})
    assert watched.only_leak()["site"] == {"function": "größe", "file": str(SCRIPT), "line": line_of(SCRIPT, "# bytes")}
    assert watched.stdout.startswith("customized\n")


@TWINS
def test_djl_allocates_on_a_static_manager(tmp_path, form):
    source = SOURCES / "java" / "DjlManagers.java"
    class_path = compile_java(tmp_path, source, jars=DJL_JARS)
    watched = watch(
        tmp_path, "java", "-XX:TieredStopAtLevel=1", "-cp", class_path, "DjlManagers", form, env=djl_environment()
    )
    if form == "fixed":
        return watched.assert_no_leak()
    leak = watched.only_leak()
    assert (leak["type"], leak["site"]["line"]) == ("torch.Storage", line_of(source, "// on the static manager"))
    assert (leak["live_count"], leak["live_bytes"]) == (150, 150 * 65536 * 4)


@TWINS
def test_a_cuda_client_leaks_through_get_proc_address(tmp_path, form):
    driver = {**os.environ, "LD_LIBRARY_PATH": str(BUILD / "cuda-test-driver")}
    watched = watch(tmp_path, PROGRAMS / "cuda_client", form, env=driver)
    if form == "fixed":
        return watched.assert_no_leak()
    source = SOURCES / "cuda_client.c"
    expected = {
        "plain": ("cuMemAlloc", "cuda:1", 65536),
        "pitched": ("cuMemAllocPitch", "cuda:1", 1024 * 64),
        "managed": ("cuMemAllocManaged", "cuda:1", 65536),
        "by dlsym": ("cuMemAlloc", "cuda:1", 65536),
        "async": ("cuMemAllocAsync", "cuda:1", 65536),
        "pinned": ("cuMemHostAlloc", "pinned", 65536),
        "mapped": ("cuMemCreate", "cuda:0", 2 * MIB),
    }
    assert {
        line: (one["type"], one["space"], one["live_bytes"]) for line, one in by_line(watched.findings("leak")).items()
    } == {
        line_of(source, f"/* {marker} */"): (call, space, 40 * size) for marker, (call, space, size) in expected.items()
    }
    (refusal,) = watched.findings("out-of-memory")
    assert (refusal["live_bytes"], refusal["space"], refusal["site"]["line"]) == (
        1 << 30,
        "cuda:1",
        line_of(source, "/* refused */"),
    )
    assert [holder["bytes"] for holder in refusal["related"]] == [40 * 65536] * 5
    assert watched.stdout == "2\n"
    devices = {device["space"]: device for device in watched.report["processes"][0]["devices"]}
    assert devices["cuda:1"]["capacity_bytes"] == 256 * MIB
    assert devices["cuda:0"]["parts"]["driver_allocations"] >= 70 * MIB
    watched.assert_explained()


def test_a_primary_context_takes_its_memory_with_it(tmp_path):
    driver = {**os.environ, "LD_LIBRARY_PATH": str(BUILD / "cuda-test-driver")}
    watched = watch(tmp_path, PROGRAMS / "cuda_client", "contexts", options=("--interval", "20ms"), env=driver)
    assert watched.status == 0
    assert {(one["type"], one["space"]): one["live_count"] for one in watched.report["processes"][0]["objects"]} == {
        **{("cuMemAllocAsync", f"cuda:{device}"): 1 for device in range(3)},
        ("cuMemAlloc", "cuda:2"): 1,
        ("cuMemHostAlloc", "pinned"): 1,
    }
