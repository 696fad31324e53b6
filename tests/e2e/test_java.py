"""The Java library, from its jar. The JUnit tests are in bindings/java/src/test."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
import zipfile
from xml.etree import ElementTree

import pytest
from djl_support import DJL_JARS, djl_environment
from support import BUILD, CACHE, ROOT, line_of, output_of, report
from watching import JAVA_25, compile_java, watch

JAR = BUILD / "java" / "tenure.jar"
CORE = BUILD / "lib" / "libtenure.so.1"
EXAMPLES = ROOT / "examples" / "java"
TESTS = ROOT / "bindings" / "java" / "src" / "test" / "java"
GUIDE = (ROOT / "docs" / "java.md").read_text()
# A heap that is resident from the start, so that any growth is native.
OPTIONS = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch"]


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    jars = f"{JAR}:{DJL_JARS}:{CACHE}/jars/junit/*"
    compile_java(folder, *EXAMPLES.glob("*.java"), *TESTS.glob("*.java"), jars=jars)
    return folder


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    subprocess.run([sys.executable, EXAMPLES / "write_models.py", folder], check=True)
    return folder


@pytest.fixture
def command(classes, tmp_path):
    def command(*arguments, java="java", jars=f"{JAR}:{DJL_JARS}"):
        crashes = ["-XX:-CreateCoredumpOnCrash", f"-XX:ErrorFile={tmp_path}/crash.log"]
        return [java, *OPTIONS, *crashes, "--enable-native-access=ALL-UNNAMED", "-cp", f"{classes}:{jars}", *arguments]

    return command


def run(command, succeeds=True, **variables):
    result = subprocess.run(command, capture_output=True, text=True, timeout=240, env=djl_environment() | variables)
    print(re.sub(r"(?m)^\tat org\.junit\..*\n", "", result.stdout), result.stderr)
    assert succeeds is None or (result.returncode == 0) == succeeds
    return result


CORE_SUITES = ["Scenario", "Buffer", "Adoption", "Report", "Collector", "Device", "Plan", "Models"]
# DJL refuses to start once someone else has made the OrtEnvironment.
SUITES = {"core": CORE_SUITES, "onnxruntime": ["OnnxRuntime"], "djl": ["Djl"]}


@pytest.mark.parametrize(("java", "suite"), [*(("java", suite) for suite in SUITES), (JAVA_25, "core")])
def test_junit(command, onnx_models, tmp_path, java, suite):
    # The core runs without the engines' jars, which are optional.
    jars = f"{JAR}:{CACHE}/jars/junit/*" + (f":{DJL_JARS}" if suite != "core" else "")
    properties = [f"-Dscenarios={ROOT}/tests/scenarios/lifetimes.txt", f"-Dmodels={onnx_models}"]
    launcher = ["org.junit.platform.console.ConsoleLauncher", "execute", "--disable-ansi-colors"]
    selection = [f"--select-class={name}Test" for name in SUITES[suite]]
    words = command("-Xcheck:jni", *properties, *launcher, *selection, "--reports-dir", tmp_path, java=java, jars=jars)
    result = run(words, **({"LD_LIBRARY_PATH": str(BUILD / "cuda-test-driver")} if suite != "djl" else {}))
    assert not re.search(r"WARNING.*JNI.*\n\s+at tenure\.", result.stdout)
    cases = list(ElementTree.parse(tmp_path / "TEST-junit-jupiter.xml").iter("testcase"))
    assert {case.get("classname") for case in cases} == {f"{name}Test" for name in SUITES[suite]}
    assert all(case.find("skipped") is None for case in cases)
    if suite == "core":
        scenarios = (ROOT / "tests/scenarios/lifetimes.txt").read_text().count("\nscenario ")
        assert sum(case.get("classname") == "ScenarioTest" for case in cases) == scenarios


def test_every_junit_class_is_in_a_suite():
    assert {path.stem for path in TESTS.glob("*Test.java")} == {f"{name}Test" for name in sum(SUITES.values(), [])}


def test_the_guide_shows_code_that_runs(command):
    sources = [path.read_text() for path in [*EXAMPLES.glob("*.java"), *TESTS.glob("*.java")]]
    blocks = re.findall(r"```java\n(.*?)```", GUIDE, re.DOTALL)
    assert blocks
    for block in blocks:
        assert any(textwrap.indent(block, " " * depth) in source for source in sources for depth in (0, 2, 4)), block
    assert f"```text\n{run(command('FirstScope', jars=JAR)).stdout}```" in GUIDE


def test_a_site_and_a_collected_scope_reach_the_report_from_a_virtual_thread(command, tmp_path):
    source = tmp_path / "Forgetful.java"
    source.write_text(
        """public class Forgetful {
          public static void main(String[] args) throws Exception {
            tenure.Tenure.startRecording(java.nio.file.Path.of(args[0]));
            Thread.startVirtualThread(() -> new tenure.Scope("lost").allocate(4096)).join(); // the leak
            for (; tenure.Scope.process().liveBytes() > 0; Thread.sleep(20)) System.gc();
            tenure.Tenure.snapshot();
          }
        }"""
    )
    run(command(source, tmp_path / "recording", java=JAVA_25, jars=JAR))
    (leak,) = report(tmp_path / "recording")["findings"]
    assert (leak["kind"], leak["live_bytes"], leak["site"]["line"]) == ("leak", 4096, line_of(source, "// the leak"))
    assert "garbage collector" in leak["detail"]


# ---- ONNX Runtime's story ----


def test_closing_a_value_and_then_its_result(command, models):
    assert "Closing an already closed tensor" in run(command("OrtFaulty", models, "twice")).stderr
    fixed = run(command("OrtFixed", models, "twice"))
    assert fixed.stdout == "4.0\nalive at the end: 0\n"
    assert "already closed" not in fixed.stderr


def test_a_forgotten_tensor_leaks_without_a_scope(command, models, tmp_path):
    leak = watch(tmp_path, *command("OrtFaulty", models, "forget")).only_leak()
    assert (leak["type"], leak["site"]["line"]) == ("OrtValue", line_of(EXAMPLES / "OrtFaulty.java", "// never closed"))


def test_a_forgotten_tensor_is_closed_by_its_scope(command, models, tmp_path):
    watched = watch(tmp_path, *command("OrtFixed", models, "forget"))
    assert (watched.status, watched.stdout) == (0, "alive at the end: 0\n")
    assert (watched.report["verdict"], watched.report["findings"]) == ("steady", [])


def test_adopted_values_count_once_under_tenure_run(command, tmp_path):
    source = tmp_path / "Both.java"
    source.write_text(
        """import ai.onnxruntime.*;
        public class Both {
          public static void main(String[] args) throws Exception {
            OrtEnvironment environment = OrtEnvironment.getEnvironment();
            for (int count = 0; count < 10; count++) {
              OnnxTensor tensor = OnnxTensor.createTensor(environment, new float[1024]);
              if (count < 7) tenure.onnxruntime.Value.adopt(KEPT, tensor);
            }
            for (int count = 0; count < 8; count++, Thread.sleep(20)) tenure.Tenure.snapshot();
          }
          static final tenure.Scope KEPT = new tenure.Scope("kept");
        }"""
    )
    (process,) = watch(tmp_path, *command(source)).report["processes"]
    assert [(one["live_count"], one["live_bytes"]) for one in process["objects"] if one["type"] == "OrtValue"] == [
        (10, 10 * 4096)
    ]


def test_closing_a_session_during_a_run(command, models):
    # What the engine does with a freed session is undefined: mostly it crashes.
    faulty = run(command("OrtFaulty", models, "busy"), succeeds=None)
    assert "closing the session; the run has ended: false" in faulty.stdout
    assert faulty.returncode != 0 or "the session is destroyed; the run has ended: false" in faulty.stdout

    fixed = run(command("OrtFixed", models, "busy")).stdout
    assert fixed.startswith("closing the session: HELD\n")
    assert re.search(r"held by a lease.*OrtFixed.java:\d+", fixed)
    assert re.search(r"rounds: \d+\nafter the run: DESTROYED\nalive at the end: 0\n$", fixed)


# ---- DJL's story ----


def predict(command, models, folder, form):
    """The output, how many KiB the last 15,000 predictions added, and the report."""
    output = run(command("-XX:MaxDirectMemorySize=256m", "DjlSlices", models, form), TENURE_RECORD=str(folder)).stdout
    resident = {int(count): int(size) for count, size in re.findall(r"resident after (\d+): (\d+) KiB", output)}
    return output, resident[20_000] - resident[5_000], report(folder)


def test_slices_land_in_the_models_manager(command, models, tmp_path):
    output, growth, found = predict(command, models, tmp_path / "recording", "faulty")
    assert growth > 15_000 * 4
    tree = output[output.index("ortModel") :]
    assert f"PyTorch fallback (PyTorch): 40,000 arrays, {20_000 * (4096 + 16):,} bytes; ONLY GROWS" in tree
    assert tree == output_of("java/DjlSlices.java")
    (leak,) = found["findings"]
    assert (leak["kind"], leak["type"], leak["scope"]) == ("leak", "NDArray", "DJL/ortModel/PyTorch fallback")


def test_memory_is_flat_with_a_scope_for_each_request(command, models, tmp_path):
    output, growth, found = predict(command, models, tmp_path / "recording", "fixed")
    assert growth < 6 * 1024
    assert "grows" not in output.lower()
    assert (found["verdict"], found["findings"]) == ("steady", [])


# ---- Loading ----


@pytest.fixture(scope="module")
def old_core(tmp_path_factory):
    path = tmp_path_factory.mktemp("old") / "libtenure.so.1"
    compiler = ["cc", "-shared", "-Wl,-soname,libtenure.so.1", "-x", "c", "-", "-o", path]
    subprocess.run(compiler, input=b"unsigned tenure_abi_level(void) { return 0; }", check=True)
    return path


def refusal(words, **variables):
    return re.search(r"UnsatisfiedLinkError: (.*)", run(words, succeeds=False, **variables).stderr)[1]


def test_the_loaded_copy_comes_first_then_the_variable_then_the_jars(command, tmp_path):
    def cores(**variables):
        scratch = tmp_path / "scratch"
        scratch.mkdir(exist_ok=True)
        trace = run(command(f"-Dtenure.tmpdir={scratch}", "FirstScope", jars=JAR), LD_DEBUG="files", **variables).stderr
        assert os.listdir(scratch) == []
        return re.findall(r"calling init: (.*/libtenure\.so\.1)$", trace, re.MULTILINE)

    other = shutil.copy(CORE, tmp_path)
    assert set(cores(LD_PRELOAD=str(CORE), TENURE_LIBRARY=other)) == {str(CORE)}
    assert cores(TENURE_LIBRARY=other) == [other]
    (own,) = cores()
    assert own.startswith(f"{tmp_path}/scratch/")


def test_a_core_that_is_too_old_is_named(command, old_core):
    words = command("FirstScope", jars=JAR)
    chosen = refusal(words, TENURE_LIBRARY=str(old_core))
    assert f"{old_core} is too old" in chosen and "unset it" in chosen
    loaded = refusal(words, LD_PRELOAD=str(old_core), TENURE_LIBRARY=str(CORE))
    assert f"{old_core} is too old" in loaded and f"loaded before {CORE}" in loaded


def test_a_missing_core_says_what_to_do(command, tmp_path):
    words = command("FirstScope", jars=JAR)
    missing = refusal(words, TENURE_LIBRARY=f"{tmp_path}/none.so")
    assert "none.so cannot be loaded" in missing and "Set TENURE_LIBRARY" in missing
    assert "libm.so.6 is not libtenure.so.1" in refusal(words, TENURE_LIBRARY="libm.so.6")
    assert "-Dtenure.tmpdir=FOLDER" in refusal(command(f"-Dtenure.tmpdir={tmp_path}/none", "FirstScope", jars=JAR))
    with zipfile.ZipFile(JAR) as jar:
        jar.extractall(tmp_path / "bare", [name for name in jar.namelist() if name.endswith(".class")])
    assert "keep its .so files" in refusal(command("FirstScope", jars=tmp_path / "bare"))
