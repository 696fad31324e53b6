"""The official Java binding of ONNX Runtime, unmodified."""

import re

import pytest
from support import CACHE, MIB, MINILM, ROOT, line_of
from watching import JAVA_25, SOURCES, compile_java, watch

SOURCE = SOURCES / "java" / "OrtScenarios.java"
EXAMPLE = ROOT / "examples" / "embedding-service"


@pytest.fixture(scope="module")
def class_path(tmp_path_factory):
    return compile_java(tmp_path_factory.mktemp("classes"), SOURCE, *EXAMPLE.glob("*.java"))


@pytest.fixture
def run(class_path, onnx_models, tmp_path):
    def run(scenario, java="java", jars="onnxruntime", options=()):
        path = class_path.replace(str(CACHE / "jars" / "onnxruntime"), str(CACHE / "jars" / jars))
        command = [
            java,
            "-XX:TieredStopAtLevel=1",
            "-Xcheck:jni",
            "-cp",
            path,
            "OrtScenarios",
            onnx_models,
            scenario,
            3.5,
        ]
        return watch(tmp_path, *command, options=options)

    return run


def beside_garbage(watched):
    """Each request drops direct buffers. How many pile up depends on the machine's speed."""
    return [
        one
        for one in watched.report["findings"]
        if one["kind"] not in ("uncollected", "peak") or one["site"]["function"] != "OrtScenarios.input"
    ]


def assert_blames(watched, method, marker, bytes_each):
    leak = watched.only_leak()
    site = {"function": f"OrtScenarios.{method}", "file": "OrtScenarios.java", "line": line_of(SOURCE, f"// {marker}")}
    left_open = int(watched.stdout.splitlines()[-1])
    assert leak["site"] == site
    assert (leak["type"], leak["space"], leak["accuracy"]) == ("OrtValue", "host", "exact")
    assert (leak["live_count"], leak["live_bytes"]) == (left_open, left_open * bytes_each)
    assert leak["bytes_per_second"] == pytest.approx(leak["live_bytes"] / 3.5, rel=0.6)
    assert leak["stack"][0]["function"].startswith("ai.onnxruntime.")
    assert "close()" in leak["advice"]
    assert f"OrtScenarios.java:{site['line']}" in watched.stderr
    return leak


def test_unclosed_input_is_marked_as_borrowed(run):
    leak = assert_blames(run("input"), "forgetInput", "input", 16384)
    assert leak["borrowed_bytes"] == leak["live_bytes"]


def test_unclosed_result(run):
    watched = run("result", options=("--fail-on-leak",))
    assert assert_blames(watched, "forgetResult", "result", 16384)["borrowed_bytes"] == 0
    assert watched.status == 23


def test_unclosed_sequence_element(run):
    assert_blames(run("element"), "forgetElement", "element", 8192)


@pytest.mark.parametrize("scenario", ["rare", "threads"])
def test_leak_on_one_request_in_fifty_or_on_eight_threads(run, scenario):
    assert_blames(run(scenario), "forgetResult", "result", 16384)


def test_sigkill_gives_the_same_answer(run):
    watched = run("killed", options=("--fail-on-leak",))
    assert_blames(watched, "forgetResult", "result", 16384)
    assert watched.status == 137


def test_jdk_25_with_a_newer_engine(run):
    assert_blames(run("result", JAVA_25, "onnxruntime-new"), "forgetResult", "result", 16384)


def test_unclosed_sessions_have_the_bytes_that_loading_them_kept(run, onnx_models):
    watched = run("session")
    leak = watched.only_leak()
    assert (leak["type"], leak["accuracy"]) == ("OrtSession", "declared")
    assert leak["site"]["line"] == line_of(SOURCE, "// session")
    assert leak["live_count"] == int(watched.stdout.splitlines()[-1]), "the two that start-up loads are innocent"
    assert leak["live_bytes"] / leak["live_count"] > 10 * (onnx_models / "scale.onnx").stat().st_size


@pytest.mark.parametrize("scenario", ["fixed", "threads-fixed", "cache", "session-fixed", "heap"])
def test_fixed_twins_are_steady(run, scenario):
    watched = run(scenario, options=("--fail-on-leak",))
    assert (watched.report["verdict"], beside_garbage(watched), watched.status) == ("steady", [], 0), watched.stderr
    watched.assert_explained()
    assert scenario != "heap" or watched.report["processes"][0]["parts"]["managed_heap"] > 40 * MIB


def test_direct_buffers_that_are_kept_are_judged_at_once(run):
    (leak,) = run("direct").findings("leak")
    assert leak["site"]["function"] == "OrtScenarios.request"


def test_the_guard_survives_a_double_release_and_a_close_during_a_run(run):
    watched = run("misuse", options=("--guard",))
    assert watched.status == 0
    (twice,), (early,) = watched.findings("double-release"), watched.findings("release-in-use")
    assert twice["site"]["line"] == line_of(SOURCE, "// second release")
    assert twice["related"][0]["site"]["line"] == line_of(SOURCE, "// first release")
    assert (early["type"], early["site"]["line"]) == ("OrtSession", line_of(SOURCE, "// early close"))
    assert watched.report["verdict"] == "steady"


def test_one_huge_request_is_an_engine_cache(run):
    watched = run("huge")
    assert watched.report["verdict"] == "retained"
    (cache,) = beside_garbage(watched)
    assert cache["kind"] == "engine-cache"
    assert 95 * MIB <= cache["live_bytes"] <= 129 * MIB
    assert "memory.enable_memory_arena_shrinkage" in cache["advice"]


def test_following_that_advice_ends_the_finding(run):
    watched = run("huge-shrunk")
    assert (watched.status, watched.report["verdict"]) == (0, "steady")
    assert all(one["kind"] == "peak" and "freed again" in one["detail"] for one in beside_garbage(watched))


@pytest.mark.parametrize("model", ["minilm", "built-in"])
def test_the_example(class_path, tmp_path, model):
    if model == "minilm" and not (MINILM / "model.onnx").exists():
        pytest.skip("MiniLM could not be downloaded")
    arguments = ["--model", MINILM] if model == "minilm" else []
    watched = watch(tmp_path, "java", "-cp", class_path, "EmbeddingService", "--seconds", 4, *arguments)
    leak = watched.only_leak()
    served = int(re.search(r"(\d+) rerank", watched.stdout)[1])
    assert leak["site"]["line"] == line_of(EXAMPLE / "EmbeddingService.java", "// nobody closes this")
    assert (leak["live_count"], leak["live_bytes"]) == (served, served * 32 * 384 * 4)
