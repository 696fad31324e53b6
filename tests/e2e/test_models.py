"""`Models` on real engines, in other Pythons, and in a recording. Java and C# have their own tests too."""

import json
import os
import re
import subprocess
import textwrap

import dotnet_support as dotnet
import pytest
import tenant_models
import tenure as library
from support import BUILD, CACHE, MIB, PROGRAMS, ROOT, line_of, report, tenure
from test_python_programs import OTHER_PYTHONS, conda_python, python
from tiny_llama import write_tiny_llama
from watching import ORT_JARS, compile_java, watch

SOURCES = ROOT / "tests/programs/python"
EXAMPLES = ROOT / "examples"
GUIDE = ROOT / "docs/models.md"
MEGABYTES = [21, 21, 21]
ENCODING = {"interpreter": tenant_models.ENCODER_PYTHON, "HF_HUB_OFFLINE": 1, "OMP_NUM_THREADS": 1}


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    return tenant_models.write_encoders(tmp_path_factory.mktemp("encoders"), MEGABYTES)


@pytest.mark.parametrize("name", [None, *OTHER_PYTHONS])
def test_the_python_library(name):
    program = SOURCES / "model_sets.py"
    passed = python(program, **(conda_python(name) if name else {})).stdout.count("passed: ")
    assert passed == program.read_text().count("\ndef test_")


def assert_swapped(output, recording):
    """Three models were each asked for twice, with room for fewer."""
    *answers, last = output.splitlines()
    assert len(answers) == 6 and answers[:3] == answers[3:]
    found = report(recording)
    whole, *each = found["processes"][-1]["residency"]
    assert whole["evictions"] == int(last.removesuffix(" evictions")) > 0
    assert (whole["hits"] + whole["waits"], whole["failed_loads"], whole["refusals"]) == (6, 0, 0)
    assert [one for one in found["findings"] if one["type"] == "model"] == []
    return [one["spaces"][0]["size_bytes"] for one in each]


def test_onnx_runtime_from_java_under_tenure_run(tmp_path):
    classes = compile_java(tmp_path, EXAMPLES / "java/OrtTenants.java", jars=f"{BUILD}/java/tenure.jar:{ORT_JARS}")
    watched = watch(
        tmp_path, "java", "-cp", classes, "OrtTenants", "60M", *tenant_models.write_networks(tmp_path, MEGABYTES)
    )
    assert watched.status == 0, watched.stderr
    assert all(15 * MIB < size < 50 * MIB for size in assert_swapped(watched.stdout, tmp_path / "recording"))
    assert "Models on demand" in watched.stderr


def test_llama_from_csharp(tmp_path):
    variables = {"LD_LIBRARY_PATH": str(CACHE / "conda/llama/lib"), "TENURE_RECORD": str(tmp_path / "recording")}
    program = dotnet.build(EXAMPLES / "dotnet/tenants/LlamaTenants.csproj")
    result = dotnet.run(program, "55M", *tenant_models.write_llamas(tmp_path, MEGABYTES), variables=variables)
    assert result.returncode == 0, result.stderr
    assert all(15 * MIB < size < 50 * MIB for size in assert_swapped(result.stdout, tmp_path / "recording"))


def test_sentence_transformers_from_python(encoders, tmp_path):
    result = python(EXAMPLES / "python/embedders.py", "40M", *encoders, TENURE_RECORD=tmp_path, **ENCODING)
    assert all(15 * MIB < size < 40 * MIB for size in assert_swapped(result.stdout, tmp_path))


def test_a_closure_fails_the_unload_and_is_named(encoders, tmp_path):
    program = SOURCES / "health_checks.py"
    output = python(program, encoders[0], TENURE_RECORD=tmp_path, **ENCODING).stdout
    print(output)
    sections = dict(part.partition("\n")[::2] for part in output.split("== ")[1:])
    assert list(sections) == [
        "adopted: STILL_HELD",
        "second: OVER_BUDGET",
        "why",
        "adopted again: done",
        "left: 0",
        "managed: STILL_HELD",
        "other: OVER_BUDGET",
        "other again: done",
        "last: STILL_HELD",
    ]
    holder = "held by HEALTH_CHECKS -> [*] -> model, captured by load.<locals>.<lambda> (SentenceTransformer)"
    for title in ("adopted: STILL_HELD", "why", "managed: STILL_HELD", "other: OVER_BUDGET"):
        assert holder in sections[title]
    assert f"it is still alive: {holder}" in GUIDE.read_text()
    (finding,) = (one for one in report(tmp_path)["findings"] if one["kind"] == "held-after-close")
    assert (finding["name"], finding["site"]["line"]) == ("second", line_of(program, "# added here"))
    assert holder in finding["detail"]


def test_a_model_file_gets_the_planners_figure(tmp_path):
    file = write_tiny_llama(tmp_path / "tiny.gguf")
    (tmp_path / "broken.gguf").write_bytes(file.read_bytes()[:100])
    (planned,) = json.loads(tenure("plan", file, "--format", "json").stdout)["spaces"]
    with library.Models("1G") as models:
        models.add("tiny", object, file=file)
        stats = models.stats("tiny")
        assert (stats.size_bytes, stats.peak_bytes) == (planned["parts"]["weights"], planned["required_bytes"])
        with pytest.raises(library.InvalidArgument, match="broken.gguf: offset"):
            models.add("broken", object, file=tmp_path / "broken.gguf")


@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_memory_comes_back_from_other_allocators(allocator, tmp_path):
    variables = {"LD_PRELOAD": allocator, "TENURE_RECORD": str(tmp_path)}
    result = subprocess.run([PROGRAMS / "on_demand"], capture_output=True, text=True, env=os.environ | variables)
    assert (result.returncode, result.stderr) == (0, "")
    assert report(tmp_path)["processes"][0]["residency"][0]["failed_unloads"] == 0


def test_the_figures_reach_each_format(tmp_path):
    program = tmp_path / "service.py"
    program.write_text(
        textwrap.dedent("""\
        import contextlib, tenure
        models = tenure.Models("30M", name="tenants")
        for name in ("a", 'b"<i>'):
            models.add(name, lambda: 1, size="20M")
        for name in ("a", "a", "a", 'b"<i>'):
            with models.lease(name): pass
        models.lease('b"<i>').__enter__()  # never returned
        with contextlib.suppress(MemoryError), models.lease("a", timeout=0.01): pass  # refused
        models.close()
        """)
    )
    recording = tmp_path / "recording"
    python(program, TENURE_RECORD=recording)
    refusal, held = report(recording)["findings"]
    assert (refusal["kind"], refusal["site"]["line"]) == ("out-of-memory", line_of(program, "# refused"))
    assert held["kind"] == "held-after-close"
    for finding in (refusal, held):
        assert finding["related"][-1]["site"]["line"] == line_of(program, "# never returned")

    text = tenure("report", recording).stdout
    assert re.search(
        r"a: 20.0 MiB, peak 20.0 MiB, 2 hits, 2 waits \(.*\), 1 load \(.*\), 1 eviction, 1\s+failure", text
    )
    metrics = tenure("report", recording, "--format", "prometheus").stdout
    assert 'tenure_model_events_total{set="tenants",model="a",event="hit"} 2\n' in metrics
    assert 'tenure_model_loaded{set="tenants",model="b\\"<i>"} 1\n' in metrics
    assert f'tenure_models_budget_bytes{{set="tenants",space="host"}} {30 * MIB}\n' in metrics
    documented = (ROOT / "docs/monitor.md").read_text()
    assert [name for name in re.findall(r"TYPE tenure_(model\w+)", metrics) if f"`{name}`" not in documented] == []


def test_the_guide_shows_code_that_runs():
    sources = {
        "python": "python/embedders.py",
        "java": "java/OrtTenants.java",
        "csharp": "dotnet/tenants/Program.cs",
    }
    for language, source in sources.items():
        (block,) = re.findall(rf"(?ms)^```{language}\n(.*?)^```", GUIDE.read_text())
        lines = [line.strip() for line in (EXAMPLES / source).read_text().splitlines()]
        assert [line for line in map(str.strip, block.splitlines()) if line not in [*lines, "..."]] == []
    expected = "loading english\nusing english\nusing english\nunloading english\n"
    for program in ("on_demand", "on_demand_cpp"):
        assert subprocess.check_output([PROGRAMS / program], text=True) == expected + expected.replace(
            "english", "german"
        )
