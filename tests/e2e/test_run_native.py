"""ONNX Runtime's C API, from C and C++."""

import os
import shutil
import zipfile

import pytest
from support import CACHE, PROGRAMS, line_of
from watching import SOURCES, watch

SOURCE = SOURCES / "ort_client.c"
CLIENT = PROGRAMS / "ort_client"
ROUNDS = 250


def assert_blames_output(watched):
    leak = watched.only_leak()
    site = leak["site"]
    assert (site["function"], site["file"], site["line"]) == ("infer", str(SOURCE), line_of(SOURCE, "/* output */"))
    assert (leak["live_count"], leak["live_bytes"]) == (ROUNDS, ROUNDS * 4096)
    assert "ReleaseValue" in leak["advice"]
    return leak


def test_a_c_program_gets_its_own_line(tmp_path, onnx_models):
    assert_blames_output(watch(tmp_path, CLIENT, onnx_models, "output"))


def test_its_fixed_twin_is_steady(tmp_path, onnx_models):
    assert watch(tmp_path, CLIENT, onnx_models, "fixed").report["verdict"] == "steady"


def test_every_way_of_making_an_object(tmp_path, onnx_models):
    expected = {  # type, bytes, borrowed
        "sequence output": ("OrtValue", 4096, False),
        "async output": ("OrtValue", 4096, False),
        "binding": ("OrtIoBinding", 0, False),
        "bound output": ("OrtValue", 4096, False),
        "bound output again": ("OrtValue", 4096, True),
        "borrowed": ("OrtValue", 4096, True),
        "strings": ("OrtValue", len("eleventhree"), False),
        "sparse": ("OrtValue", 2 * 4 + 2 * 8, False),
        "map": ("OrtValue", 8 + 4, False),
        "map keys": ("OrtValue", 8, False),
        "session options": ("OrtSessionOptions", 0, False),
        "run options": ("OrtRunOptions", 0, False),
    }
    leaks = watch(tmp_path, CLIENT, onnx_models, "everything").findings("leak")
    assert {
        leak["site"]["line"]: (leak["type"], leak["live_count"], leak["live_bytes"], leak["borrowed_bytes"] > 0)
        for leak in leaks
    } == {
        line_of(SOURCE, f"/* {marker} */"): (kind, ROUNDS, ROUNDS * size, borrowed)
        for marker, (kind, size, borrowed) in expected.items()
    }


def test_freeing_everything_at_exit_hides_nothing(tmp_path, onnx_models):
    leak = watch(tmp_path, CLIENT, onnx_models, "freed-at-exit").only_leak()
    assert leak["site"]["line"] == line_of(SOURCE, "/* tensor */")
    assert 0.9 * ROUNDS <= leak["live_count"] <= ROUNDS + 1


def test_a_double_release_is_recorded_before_the_crash(tmp_path, onnx_models):
    twice = watch(tmp_path, CLIENT, onnx_models, "misuse").report["findings"][0]
    assert (twice["kind"], twice["site"]["line"]) == ("double-release", line_of(SOURCE, "/* second release */"))


def test_under_the_guard_a_call_on_a_released_value_gets_the_engines_error(tmp_path, onnx_models):
    watched = watch(tmp_path, CLIENT, onnx_models, "misuse", options=("--guard",))
    assert watched.status == 0
    assert "already released" in watched.stdout
    assert {finding["kind"] for finding in watched.report["findings"]} == {"double-release", "release-in-use"}


def test_inlined_frames_and_the_cpp_wrapper(tmp_path):
    source = SOURCES / "ort_cpp_client.cpp"
    leak = watch(tmp_path, PROGRAMS / "ort_cpp_client").only_leak()
    assert (leak["site"]["function"], leak["site"]["line"]) == ("service::make_input", line_of(source, "// made here"))
    caller = leak["stack"][leak["stack"].index(leak["site"]) + 1]
    assert (caller["function"], caller["line"]) == ("main", line_of(source, "// called here"))


@pytest.mark.parametrize("how", ["fork", "shell"])
def test_child_processes_are_followed(tmp_path, onnx_models, how):
    script = ["sh", "-c", '"$0" "$1" output; true', CLIENT, onnx_models]
    watched = watch(tmp_path, *(script if how == "shell" else [CLIENT, onnx_models, "fork"]))
    parent, child = watched.report["processes"]
    assert assert_blames_output(watched)["pid"] == child["pid"]
    assert child["parent_pid"] == parent["pid"]


def test_an_older_engine_found_with_dlsym(tmp_path, onnx_models):
    (library,) = (CACHE / "conda" / "onnxruntime-old" / "lib").glob("libonnxruntime.so.1.*")
    watched = watch(tmp_path, PROGRAMS / "ort_dlopen_client", onnx_models, "output", library, 16)
    assert_blames_output(watched)
    assert "no arena figures" in watched.stderr


def test_a_newer_engine_keeps_its_whole_table(tmp_path, onnx_models):
    (jar,) = (CACHE / "jars" / "onnxruntime-new").glob("*.jar")
    library = zipfile.ZipFile(jar).extract("ai/onnxruntime/native/linux-x64/libonnxruntime.so", tmp_path)
    watched = watch(tmp_path, PROGRAMS / "ort_dlopen_client", onnx_models, "output", library, 29, 418)
    assert_blames_output(watched)
    assert watched.stdout.split() == ["1", str(ROUNDS)]
    assert "newer than 1.24" in " ".join(watched.stderr.split())


def test_a_rebuilt_program_gets_no_wrong_line(tmp_path, onnx_models):
    program = shutil.copy(CLIENT, tmp_path)
    script = '"$0" "$1" output && cp "$2" "$0"'
    libraries = {**os.environ, "LD_LIBRARY_PATH": str(CACHE / "conda" / "onnxruntime" / "lib")}
    watched = watch(tmp_path, "/bin/sh", "-c", script, program, onnx_models, PROGRAMS / "plain_program", env=libraries)
    assert watched.only_leak()["site"]["line"] == 0
    assert "was rebuilt" in " ".join(watched.stderr.split())
