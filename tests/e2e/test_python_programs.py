"""The Python library in processes of its own: other interpreters, loading, exit, recordings and the guide."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support import BUILD, CACHE, ROOT, report

PROGRAMS = ROOT / "tests/programs/python"
SCENARIOS = ROOT / "tests/scenarios/run_scenarios.py"
EXAMPLES = ROOT / "examples/python"
OTHER_PYTHONS = ["python310", "python312", "python313", "python314"]


def python(*arguments, interpreter=sys.executable, package=BUILD / "python", status=0, **variables):
    environment = os.environ | {"PYTHONPATH": str(package)} | {name: str(value) for name, value in variables.items()}
    result = subprocess.run([interpreter, *arguments], capture_output=True, text=True, timeout=240, env=environment)
    assert result.returncode == status, result.stderr
    return result


def conda_python(name):
    """The arguments of `python` for that interpreter."""
    return {"interpreter": CACHE / "conda" / name / "bin/python"}


@pytest.mark.parametrize("name", OTHER_PYTHONS[1:])
def test_one_extension_serves_3_12_and_later(name):
    loaded = python("-c", "import tenure; print(tenure._native.__file__)", **conda_python(name)).stdout
    assert loaded.endswith("/_native.abi3.so\n")


def test_the_extensions_keep_their_cpp_runtime_to_themselves():
    extensions = list(BUILD.glob("python/tenure/_native.*.so"))
    assert len(extensions) > 1
    for extension in extensions:
        assert "libstdc++" not in subprocess.check_output(["readelf", "--dynamic", extension], text=True)
        exported = subprocess.check_output(["nm", "--dynamic", "--defined-only", "-j", extension], text=True)
        assert exported == "PyInit__native\n"


@pytest.mark.parametrize("name", [None, *OTHER_PYTHONS])
def test_the_scenarios_pass_and_the_exit_is_clean(name):
    options = conda_python(name) if name else {}
    count = (ROOT / "tests/scenarios/lifetimes.txt").read_text().count("\nscenario ")
    assert python("-X", "dev", SCENARIOS, **options).stdout == f"{count} scenarios, 0 failed steps\n"
    site = "import tenure\nwith tenure.Scope() as scope:\n  print(scope.allocate(1, zeroed=True).describe())"
    assert "made at <string>:3" in python("-c", site, **options).stdout
    for _ in range(3):
        result = python("-Werror::ResourceWarning", "-Wignore:This process", PROGRAMS / "ending_badly.py", **options)
        assert (result.stdout, result.stderr) == ("", "")


def test_pytorch_shares_memory_both_ways():
    assert python(PROGRAMS / "with_torch.py", **conda_python("torch")).stdout == "the array is not C-contiguous\n"


def test_devices_mirrors_and_streams_on_the_test_driver():
    assert python(PROGRAMS / "with_devices.py", LD_LIBRARY_PATH=BUILD / "cuda-test-driver").stderr == ""


def test_a_collected_scope_is_a_leak_in_the_recording(tmp_path):
    program = tmp_path / "forgetful.py"
    program.write_text(
        f"import tenure\ntenure.start_recording({str(tmp_path / 'recording')!r})\n"
        "def serve():\n    tenure.Scope('request').allocate('1M')\n"
        "serve()\ntenure.drain()\ntenure.snapshot()\n"
    )
    python(program)
    (leak,) = report(tmp_path / "recording")["findings"]
    assert leak["kind"] == "leak" and "garbage collector" in leak["detail"]
    assert (leak["site"]["function"], leak["site"]["line"]) == ("serve", 4)


def test_a_missing_or_old_library_says_what_to_do(tmp_path):
    missing = python("-c", "import tenure", status=1, TENURE_LIBRARY=tmp_path / "none.so").stderr
    assert re.search(r"ImportError: .*none\.so.*Set TENURE_LIBRARY", missing)
    assert "is not a libtenure" in python("-c", "import tenure", status=1, TENURE_LIBRARY="libm.so.6").stderr
    old = tmp_path / "libtenure.so.1"
    command = ["cc", "-shared", "-xc", "-", "-Wl,-soname,libtenure.so.1", "-o", old]
    subprocess.run(command, input=b"int tenure_abi_level(void) { return 0; }", check=True)
    message = python("-c", "import tenure", status=1, LD_PRELOAD=old).stderr
    assert f"{old} is too old" in message and "python/tenure/lib/libtenure.so.1" in message and "Upgrade" in message


@pytest.mark.parametrize("variable", ["LD_PRELOAD", "TENURE_LIBRARY"])
def test_another_copy_is_used_instead_of_the_packages_own(tmp_path, variable):
    other = shutil.copy(BUILD / "lib/libtenure.so.1", tmp_path)
    maps = python("-c", "import tenure; print(open('/proc/self/maps').read())", **{variable: other}).stdout
    assert set(re.findall(r"\S+/libtenure\.so\S*", maps)) == {other}


def test_the_package_runs_the_command():
    version = python("-c", "import tenure; print(tenure.__version__)").stdout
    assert version in python("-m", "tenure", "--version").stdout
    assert f'version = "{version.strip()}"' in (ROOT / "pyproject.toml").read_text()


def test_the_guide_shows_its_examples_and_their_output():
    page = (ROOT / "docs/python.md").read_text()
    assert re.findall(r"```python\n(.*?)```", page, re.DOTALL) == [(EXAMPLES / "serving.py").read_text()]
    assert f"```text\n{python(EXAMPLES / 'serving.py').stdout}```" in page
    assert "1 passed" in python("-m", "pytest", "-p", "no:cacheprovider", EXAMPLES / "test_cleanup.py").stdout
