"""`tenure run --guard` on every call of the real engines, and the double releases that are found without it."""

import json
import os
import subprocess
import sys

import dotnet_support
import pytest
from support import CACHE, MIB, PROGRAMS, ROOT, line_of
from test_whisper import model as whisper_model  # noqa: F401
from tiny_llama import write_tiny_llama
from watching import SOURCES, watch

FOLDER = ROOT / "tests" / "guard"
SOURCE = FOLDER / "guarded_llama.cpp"
CLIENT = PROGRAMS / "guarded_llama"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_llama(tmp_path_factory.mktemp("llama") / "tiny.gguf")


def guard(folder, *command, **settings):
    watched = watch(folder, *command, options=("--guard",), **settings)
    assert watched.status == 0, watched.stderr
    return watched


def through_ctypes(folder, scenario, engine, *arguments):
    watched = guard(
        folder, sys.executable, FOLDER / "through_ctypes.py", scenario, CACHE / "conda" / engine, *arguments
    )
    assert watched.findings("double-release") == []
    return json.loads(watched.stdout), sum(finding["live_count"] for finding in watched.findings("release-in-use"))


def misuses(watched):
    findings = watched.findings("release-in-use") + watched.findings("double-release")
    return {(finding["kind"], finding["type"], finding["site"]["line"]) for finding in findings}


def in_use(kind, marker, source=SOURCE):
    return "release-in-use", kind, line_of(source, marker)


def test_linked_calls_on_released_objects_fail_and_are_reported(tmp_path, model):
    watched = guard(tmp_path, CLIENT, model, "late")
    assert watched.stdout == "1 -1 0 -1 0 0\n"
    assert misuses(watched) == {
        *(in_use("llama_context", f"// {marker}") for marker in ("embeddings", "second argument", "struct", "memory")),
        *(in_use("llama_model", f"// {marker}") for marker in ("vocabulary", "float")),
    }
    first = min(watched.findings("release-in-use"), key=lambda finding: finding["site"]["line"])
    assert (first["related"][0]["role"], first["related"][0]["site"]["line"]) == (
        "released",
        line_of(SOURCE, "// freed"),
    )


def test_a_release_during_any_call_is_put_off(tmp_path, model):
    watched = guard(tmp_path, CLIENT, model, "during")
    assert (watched.stdout, misuses(watched)) == ("returning freed returned\n", {in_use("llama_sampler", "// during")})


def test_a_model_stays_usable_for_its_context(tmp_path, model):
    watched = guard(tmp_path, CLIENT, model, "early")
    assert (watched.stdout, misuses(watched)) == ("1\n", {in_use("llama_model", "// before its context")})


def test_a_library_that_is_opened_after_the_release_is_guarded_and_can_be_closed(tmp_path, model):
    watched = guard(tmp_path, CLIENT, model, "plugin", PROGRAMS / "libllama_plugin.so")
    assert watched.stdout == "1 1\n"
    assert misuses(watched) == {in_use("llama_context", "/* plugin */", SOURCE.with_name("llama_plugin.c"))}


def test_a_correct_program_is_not_changed(tmp_path, model):
    bare = subprocess.check_output([CLIENT, model, "correct"], text=True)
    assert bare.endswith("thrown\nown\n")
    watched = guard(tmp_path, CLIENT, model, "correct")
    assert (watched.stdout, misuses(watched)) == (bare, set())


def test_the_callback_of_an_asynchronous_run_may_release_its_options(tmp_path, onnx_models):
    assert misuses(guard(tmp_path, PROGRAMS / "async_runs", onnx_models / "scale.onnx")) == set()


def test_every_function_of_llama_h_is_refused_and_no_other(tmp_path, model):
    calls, refused = through_ctypes(tmp_path, "all_of_llama", "llama", model)
    assert refused == calls > 150


def test_every_function_of_whisper_h_is_refused_and_no_other(tmp_path, whisper_model):  # noqa: F811
    calls, refused = through_ctypes(tmp_path, "all_of_whisper", "whisper", whisper_model)
    assert refused == calls > 80


def test_every_slot_of_onnxruntime_is_refused(tmp_path):
    (calls, missed), refused = through_ctypes(tmp_path, "all_of_onnxruntime", "onnxruntime", "")
    assert missed == []
    assert refused == calls > 120


@pytest.mark.parametrize("level", ["O0", "O2"])
def test_functions_of_later_builds_are_guarded(tmp_path, model, level):
    results, refused = through_ctypes(tmp_path, "later_calls", "llama", model, PROGRAMS / f"liblater_llama_{level}.so")
    assert results == {
        "live": [1, 1, 4],
        "many": 7615,
        "released": [0, -1, 0],
        "stale": [7, 7, 4],
        "released batch": -1,
    }
    assert refused == 5


def test_a_call_from_csharp_is_guarded(tmp_path, model):
    program = dotnet_support.build(SOURCES / "dotnet" / "Contexts.csproj")
    variables = {**os.environ, "LD_LIBRARY_PATH": CACHE / "conda" / "llama" / "lib"}
    watched = guard(tmp_path, *dotnet_support.command(program, model, "late"), env=variables)
    assert watched.stdout == "32 0\n"
    assert misuses(watched) == {in_use("llama_context", "// late", SOURCES / "dotnet" / "Program.cs")}


@pytest.mark.parametrize("objects", ["batches", "samplers"])
def test_the_quarantine_takes_4_mib_with_its_bookkeeping(tmp_path, model, objects):
    assert 2 * MIB < int(guard(tmp_path, CLIENT, model, objects).stdout) <= 4 * MIB


@pytest.mark.parametrize(
    ("program", "options"), [("guarded_llama", ()), ("guarded_llama_own_malloc", ("--guard",))], ids=["watch", "guard"]
)
def test_an_address_that_an_unhooked_maker_reuses_is_no_double_release(tmp_path, model, program, options):
    watched = watch(tmp_path, PROGRAMS / program, model, "reuse", options=options)
    freed, reused = map(int, watched.stdout.split())
    assert (watched.status, freed, misuses(watched)) == (0, 200, set())
    assert reused > 0
    assert "may be a double release" in " ".join(watched.report["processes"][0]["notices"])
