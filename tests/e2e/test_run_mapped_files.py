"""Files that a program maps, by name and line."""

import sys

import pytest
from support import MIB, PROGRAMS, line_of
from tiny_llama import write_tiny_llama
from watching import SOURCES, compile_java, is_recorded, watch

SCRIPT = SOURCES / "python" / "mapped.py"


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return write_tiny_llama(tmp_path_factory.mktemp("weights") / "tiny.gguf")


def assert_maps(leak, weights):
    assert (leak["type"], leak["accuracy"], leak["scope"]) == ("mmap", "sampled", weights.name)
    assert 18 <= leak["live_count"] <= 20
    assert leak["live_bytes"] / leak["live_count"] == pytest.approx(weights.stat().st_size, abs=4096)


@pytest.mark.parametrize("scenario", ["gguf", "grown"])
def test_python_keeps_mappings_of_a_model(tmp_path, weights, scenario):
    watched = watch(tmp_path, sys.executable, SCRIPT, scenario, weights, "leak")
    (leak,) = (one for one in watched.findings("leak") if one["type"] == "mmap")
    assert_maps(leak, weights)
    own = next(frame for frame in leak["stack"] if frame["file"] == str(SCRIPT))
    assert own["line"] == line_of(SCRIPT, f"# {scenario}")


def test_mappings_that_are_dropped_are_gone(tmp_path, weights):
    watched = watch(tmp_path, sys.executable, SCRIPT, "grown", weights, "fixed")
    watched.assert_no_leak()


def test_files_with_ever_new_names_are_one_finding(tmp_path):
    leak = watch(tmp_path, sys.executable, SCRIPT, "temporary", "", "leak").only_leak()
    assert (leak["site"]["line"], leak["scope"]) == (line_of(SCRIPT, "# temporary"), "(other files)")
    assert 18 * 4 * MIB <= leak["live_bytes"] <= 20 * 4 * MIB


def test_java_keeps_mappings_and_the_jvms_own_are_left_out(tmp_path, weights):
    class_path = compile_java(tmp_path, SOURCES / "java" / "Mapped.java")
    watched = watch(tmp_path, "java", "-XX:TieredStopAtLevel=1", "-cp", class_path, "Mapped", weights)
    (leak,) = watched.findings("leak")
    assert_maps(leak, weights)
    assert (is_recorded(tmp_path, weights.name), is_recorded(tmp_path, "modules")) == (True, False)


def test_what_a_llama_model_maps_is_not_counted_beside_it(tmp_path, weights):
    (tmp_path / "link.gguf").symlink_to(weights)
    watched = watch(tmp_path, PROGRAMS / "llama_client", tmp_path / "link.gguf", "leak")
    assert watched.report["processes"][0]["models"][0]["name"] == "link.gguf"
    assert not is_recorded(tmp_path, weights.name)
