import os
import re
import subprocess

from support import MIB, PROGRAMS, ROOT, line_of, output_of, report, tenure
from tiny_llama import write_tiny_llama

LLAMA = ROOT / "tests/lifetimes/llama_lifetimes.cpp"
SERVICE = ROOT / "tests/lifetimes/scoped_service.cpp"


def run(program, *arguments, **variables):
    result = subprocess.run(
        [PROGRAMS / program, *arguments], capture_output=True, text=True, timeout=240, env=os.environ | variables
    )
    assert result.returncode == 0, result.stderr
    return result


def run_llama(folder, story):
    result = run("llama_lifetimes", write_tiny_llama(folder / "tiny.gguf"), story)
    print(result.stdout, result.stderr)
    return {key: int(value) for key, value in re.findall(r"^(.+): (\d+)$", result.stdout, re.MULTILINE)}, result.stderr


def scopes_of(found):
    (process,) = found["processes"]
    return {scope["path"]: scope for scope in process["scopes"]}


def test_llama_weights_wait_for_their_context_and_embedder(tmp_path):
    figures, why = run_llama(tmp_path, "held")
    assert figures["held"] == 1
    for name, marker in [("chat", "// the context"), ("embedder", "// the embedder")]:
        assert re.search(rf'retained by llama_context "{name}".*llama_lifetimes.cpp:{line_of(LLAMA, marker)} ', why)
    assert figures["live before"] > 6 * MIB
    assert figures["live after"] == 0
    assert figures["resident before"] - figures["resident after"] > 0.9 * figures["live before"]


def test_llama_loads_200_times_under_a_budget_for_one_model(tmp_path):
    figures, _ = run_llama(tmp_path, "cycles")
    assert figures["second models refused"] == 200
    assert figures["live after"] == 0
    assert figures["resident 200"] - figures["resident 1"] <= 5 * MIB


def test_tenure_run_names_the_scope_that_only_grows(tmp_path):
    result = tenure("run", "-o", tmp_path / "recording", "--fail-on-leak", "--", PROGRAMS / "scoped_service", "leaky")
    print(result.stderr)
    assert result.returncode == 23
    found = report(tmp_path / "recording")
    (leak,) = found["findings"]
    assert (leak["kind"], leak["scope"]) == ("leak", "server/model")
    assert leak["site"]["line"] == line_of(SERVICE, "// the slice")
    assert scopes_of(found)["server/model"]["growing"]
    assert "server/model" in result.stderr


def test_the_variable_records_a_steady_service_with_few_paths(tmp_path):
    run("scoped_service", "fixed", TENURE_RECORD=str(tmp_path))
    print(tenure("report", tmp_path).stdout)
    found = report(tmp_path)
    assert (found["verdict"], found["findings"]) == ("steady", [])
    scopes = scopes_of(found)
    assert scopes["server/model"]["live_bytes"] in (8 * MIB, 8 * MIB + 4096)
    assert scopes["server/model"]["budget_bytes"] == 1024 * MIB
    assert not any(scope["growing"] for scope in scopes.values())
    assert "server/request-*" in scopes


def test_the_snapshot_call_records_chains_refusals_and_collected_objects(tmp_path):
    run("scoped_service", "faults", tmp_path)
    print(tenure("report", tmp_path).stdout)
    findings = {finding["kind"]: finding for finding in report(tmp_path)["findings"]}
    markers = {"held-after-close": "// the weights", "out-of-memory": "// the refusal", "leak": "// the orphan"}
    assert {kind: finding["site"]["line"] for kind, finding in findings.items()} == {
        kind: line_of(SERVICE, marker) for kind, marker in markers.items()
    }
    chain = [(holder["name"], holder["site"]["line"]) for holder in findings["held-after-close"]["related"]]
    assert chain == [("context", line_of(SERVICE, "// the context")), ("the\nstore", line_of(SERVICE, "// the store"))]
    assert "garbage collector" in findings["leak"]["detail"]


def test_the_manual_shows_the_cpp_example_and_its_output():
    text = (ROOT / "docs/c-api.md").read_text()
    assert (ROOT / "examples/lifetimes/forgotten_holder.cpp").read_text() in text
    # The process's budget depends on the container that the test runs in.
    output = re.sub(r"(the process scope: .* in use).*", r"\1, no budget", run("forgotten_holder").stdout)
    assert f"```text\n{output}```" in text


def test_the_c_example_prints_its_output():
    assert run("first_scope").stdout == output_of("lifetimes/first_scope.c")
