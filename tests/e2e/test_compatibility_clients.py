"""A program written against a released library keeps working, and the bindings' public surfaces only grow."""

import shutil
import subprocess
import sys
import types

import pytest
import tenure
from djl_support import DJL_JARS, djl_environment
from released import JAR, RELEASED, WITH_DEVICE, dotnet_command, dotnet_facts, java_facts, lost, pinned, python_facts
from support import BUILD, PROGRAMS, ROOT, report
from watching import compile_java

CLIENTS = RELEASED / "clients"


def java_command(folder):
    class_path = compile_java(folder, CLIENTS / "ReleasedClient.java", jars=f"{JAR}:{DJL_JARS}")
    return ["java", "-XX:TieredStopAtLevel=1", "-cp", class_path, "ReleasedClient"]


COMMANDS = {
    "c": lambda _: [PROGRAMS / "released_c_client"],
    "cpp": lambda _: [PROGRAMS / "released_cpp_client"],
    "java": java_command,
    "dotnet": lambda _: dotnet_command(),
    "python": lambda _: [sys.executable, CLIENTS / "client.py"],
}


@pytest.mark.parametrize("language", COMMANDS)
def test_a_released_client_passes(language, onnx_models, tmp_path):
    command = [*COMMANDS[language](tmp_path), onnx_models / "scale.onnx"]
    environment = WITH_DEVICE | {"PYTHONPATH": str(BUILD / "python")}
    if language == "java":
        djl = djl_environment()
        environment = djl | environment | {"LD_LIBRARY_PATH": f"{BUILD}/cuda-test-driver:{djl['LD_LIBRARY_PATH']}"}

    def run(**variables):
        options = {"cwd": tmp_path, "env": environment | variables, "timeout": 120}
        return subprocess.run(command, capture_output=True, text=True, **options)

    result = run()
    assert (result.returncode, result.stdout) == (0, "passed\n"), result.stderr
    assert report(tmp_path / "recording")["processes"]
    if language not in ("c", "cpp"):
        refused = run(TENURE_LIBRARY=str(tmp_path / "absent.so"))
        assert refused.returncode != 0 and "absent.so" in refused.stderr


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_a_client_sees_a_call_that_changed_its_meaning(language, tmp_path):
    source = b"int tenure_retain(void) { return 0; }"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", tmp_path / "changed.so"], input=source, check=True)
    environment = WITH_DEVICE | {"LD_PRELOAD": str(tmp_path / "changed.so")}
    result = subprocess.run(COMMANDS[language](tmp_path), env=environment, capture_output=True, text=True)
    assert result.returncode != 0 and "passed" not in result.stdout


def lost_from(language, facts):
    return lost(pinned(RELEASED / "surface" / f"{language}.txt"), facts)


def test_the_java_surface_has_all_that_was_released():
    assert lost_from("java", java_facts()) == []


def test_a_java_method_that_is_no_longer_public_is_seen(tmp_path):
    source = (ROOT / "bindings/java/src/main/java/tenure/Tenure.java").read_text()
    changed = source.replace("public static void drain()", "public static void more() {}\nstatic void drain()")
    (tmp_path / "Tenure.java").write_text(changed)
    jar = shutil.copy(JAR, tmp_path)
    compile_java(tmp_path, tmp_path / "Tenure.java", jars=jar)
    subprocess.run(["jar", "--update", "--file", jar, "tenure"], cwd=tmp_path, check=True)
    assert lost_from("java", java_facts(jar)) == ["tenure.Tenure: static void drain()"]


def test_the_dotnet_surface_has_all_that_was_released_and_a_change_is_seen():
    facts = dotnet_facts()
    assert lost_from("dotnet", facts) == []
    for old, new in [("Unseal(", "Open("), ("Owner owner", "Owner parent"), ("Held = 1", "Held = 3")]:
        assert lost_from("dotnet", [fact.replace(old, new) for fact in facts])


def test_the_python_surface_has_all_that_was_released():
    assert lost_from("python", python_facts(tenure)) == []


@pytest.mark.parametrize(
    ("purge", "breaks"),
    [
        (None, True),
        (lambda where=None: 0, True),
        (lambda space="host": 0, True),
        (lambda *, space=None: 0, True),
        (lambda deep=False, space=None: 0, True),
        (lambda space=None, *, deep: 0, True),
        (lambda space=None, deep=False: 0, False),
    ],
)
def test_a_changed_python_function_is_seen_and_a_new_option_is_not(purge, breaks):
    changed = types.SimpleNamespace(**vars(tenure) | {"purge": purge})
    assert bool(lost_from("python", python_facts(changed))) == breaks
