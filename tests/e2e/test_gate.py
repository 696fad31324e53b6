"""What fails a build: --fail-on, --suppress, and the per-test checks."""

import os
import subprocess
import sys

import dotnet_support
import pytest
from made_recordings import leak, service
from support import BUILD, CACHE, PROGRAMS, line_of, tenure
from watching import ORT_JARS, SOURCES, compile_java, watch

SHAPES = PROGRAMS / "shapes"
PYTEST_CASES = SOURCES / "python" / "hundred_tests.py"
JUNIT_CASES = SOURCES / "java" / "HundredTests.java"


@pytest.mark.parametrize(
    ("options", "command", "status"),
    [
        (["--fail-on-leak"], [SHAPES, "reserve_then_commit"], 23),
        (["--fail-on", "duplicate-model, peak"], [SHAPES, "one_peak"], 23),
        (["--fail-on", "leak,growing"], [SHAPES, "one_peak"], 0),
        (["--fail-on", "too-short"], ["sleep", "0.2"], 23),
        (["--fail-on", "too-short"], ["false"], 1),
        (["--fail-on-leak"], [PROGRAMS / "static_shapes"], 125),
        (["--fail-on-leak"], ["env", "-i", SHAPES, "quick_load"], 125),
        (["--fail-on", "leaks"], ["true"], 2),
    ],
)
def test_exit_status(tmp_path, options, command, status):
    result = tenure("run", "-o", tmp_path / "recording", *options, "--", *command)
    assert result.returncode == status, result.stderr


def test_a_suppressed_leak_passes(tmp_path):
    (tmp_path / "rules").write_text("leak:^lost$\n")
    watched = watch(tmp_path, SHAPES, "lost", options=("--fail-on-leak", "--suppress", tmp_path / "rules"))
    assert (watched.status, watched.report["verdict"]) == (0, "leak")
    assert "The rule leak:^lost$ (line 1) hid 1 finding" in watched.stderr


@pytest.fixture
def suppress(tmp_path):
    recording = service(leak("Search.rerank"), leak("Index.add[0]", 20, file="index.py")).save(tmp_path / "recording")

    def run(rules):
        (tmp_path / "rules").write_bytes(rules)
        return tenure("report", recording, "--suppress", tmp_path / "rules")

    return run


@pytest.mark.parametrize(
    ("rule", "left"),
    [
        ("leak:Search.rerank", 1),
        ("leak:S*rank", 1),
        ("leak:index.py", 1),
        ("leak:add[0]", 1),
        ("leak:handle", 0),
        ("peak:*", 2),
        ("leak:^rerank", 2),
    ],
)
def test_a_rule_matches_any_frames_function_or_file(suppress, rule, left):
    assert suppress(rule.encode()).stdout.count(". leak: ") == left


def test_each_rule_says_what_it_hid(suppress):
    text = suppress(b"\xef\xbb\xbf# known\r\n\r\nleak:Search.rerank  # ticket 7\r\n leak : Gone\r\n").stdout
    assert "The rule leak:Search.rerank (line 3) hid 1 finding, 100.0 MiB." in text
    assert "The rule leak:Gone (line 4) hid nothing." in text


@pytest.mark.parametrize(
    ("line", "problem"),
    [(b"Search.rerank", "a colon"), (b"leek:x", "no kind of finding"), (b"leak:", "pattern is missing")],
)
def test_a_bad_rule_is_refused_with_its_number(suppress, line, problem):
    result = suppress(b"leak:a\n" + line)
    assert (result.returncode, result.stdout) == (2, "")
    assert "line 2: " in result.stderr and problem in result.stderr


def test_pytest_fails_only_the_test_that_leaks(onnx_models, tmp_path):
    variables = os.environ | {"PYTHONPATH": str(BUILD / "python"), "MODEL": str(onnx_models / "scale.onnx")}
    command = [sys.executable, "-m", "pytest", "-c", os.devnull, "-p", "no:cacheprovider", "-q", PYTEST_CASES]
    plain, checked = (
        subprocess.run(command + option, capture_output=True, text=True, env=variables, cwd=tmp_path, timeout=240)
        for option in ([], ["--tenure"])
    )
    assert (plain.returncode, checked.returncode) == (0, 1), checked.stdout + checked.stderr
    assert "1 failed, 99 passed" in checked.stdout and "test_scores[57]" in checked.stdout
    assert f"made at score (hundred_tests.py:{line_of(PYTEST_CASES, '# made here')})" in checked.stdout
    assert "held by hundred_tests.AUDIT -> [*]" in checked.stdout


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    jars = f"{BUILD}/java/tenure.jar:{ORT_JARS}:{CACHE}/jars/junit/*"
    return ["java", "-cp", compile_java(tmp_path_factory.mktemp("classes"), JUNIT_CASES, jars=jars)]


JUNIT = [
    "org.junit.platform.console.ConsoleLauncher",
    "execute",
    "--disable-ansi-colors",
    "--select-class=HundredTests",
]


def test_junit_fails_only_the_test_that_leaks(java, tmp_path):
    output = watch(tmp_path, *java, *JUNIT).stdout
    assert "99 tests successful" in output and "1 tests failed" in output, output
    assert f"made at HundredTests.tensor (HundredTests.java:{line_of(JUNIT_CASES, '// made here')})" in output
    assert "held by static HundredTests.AUDIT -> [*]" in output


def test_assert_no_leaks_sees_the_engines_objects(java, tmp_path):
    watched = watch(tmp_path, *java, "HundredTests")
    assert watched.status == 1 and "500 OrtValue objects" in watched.stderr


def test_a_java_check_that_cannot_see_the_engines_says_so(java):
    extension, plain = (
        subprocess.run(java + words, capture_output=True, text=True) for words in (JUNIT, ["HundredTests"])
    )
    assert "100 tests failed" in extension.stdout and "cannot see the engines" in extension.stdout
    assert plain.returncode == 0 and "cannot see the engines" in plain.stderr


def test_dotnet_fails_only_the_test_that_leaks(tmp_path):
    source = SOURCES / "holders" / "Program.cs"
    command = dotnet_support.command(dotnet_support.build(source.with_name("Holders.csproj")), "checks")
    variables = os.environ | {"LD_LIBRARY_PATH": str(CACHE / "conda" / "llama" / "lib")}
    watched = watch(tmp_path, *command, env=variables)
    assert [line[:7] for line in watched.stdout.splitlines() if line.startswith("test")] == ["test 7:"], watched.stderr
    assert f"Program.cs:{line_of(source, '// sampler')}" in watched.stdout
    assert "held by static Program.Batches" in watched.stdout
    assert "cannot see the engines" in subprocess.run(command, capture_output=True, text=True, env=variables).stderr
