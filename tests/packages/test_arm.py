"""The packages for aarch64, with the real ONNX Runtime for that processor, under qemu-user."""

import runpy

import pytest
from clean_machine import ARM_DEBIAN, ARM_OLDEST
from leaks import assert_finds_the_java_leak, only_leak
from support import CACHE, ROOT

JAVA = "/usr/lib/jvm/java-17-openjdk-arm64/bin/java"
LEAKING_PYTHON = """import time, numpy, onnxruntime
session, kept = onnxruntime.InferenceSession("sine.onnx"), []
for _ in range(200):
    kept += session.run_with_ort_values(None, {"x": onnxruntime.OrtValue.ortvalue_from_numpy(numpy.ones(65536, "f"))})
    time.sleep(0.04)
"""


@pytest.mark.parametrize("system", [ARM_DEBIAN])
@pytest.mark.parametrize("options", ["", "--guard --pool"])
def test_the_tarball(machine, options):
    machine.run("tar -xzf /packages/*aarch64.tar.gz && mv tenure-*/ /opt/tenure")
    assert_finds_the_java_leak(machine, "/opt/tenure/bin/tenure", JAVA, options)


@pytest.mark.parametrize("system", [ARM_DEBIAN])
def test_the_jar(machine):
    assert_finds_the_java_leak(machine, f"{JAVA} -jar /packages/*.jar", JAVA)


@pytest.mark.parametrize("system", [ARM_OLDEST])
def test_the_wheel(machine):
    machine.shared["/opt/wheels"] = CACHE / "arm-wheels"
    environment = CACHE / "conda/arm-python"
    python = f"{environment}/bin/python"
    machine.run(f"{python} -m pip install --no-index --no-compile --find-links /packages --target site tenure")
    setting = f"export PYTHONPATH=/root/site:/opt/wheels LD_LIBRARY_PATH={environment}/lib;"
    assert 'retained by Context "history"' in machine.run(f"{setting} {python} /opt/examples/python/unloading.py")

    (machine.folder / "root/sine.onnx").write_bytes(runpy.run_path(ROOT / "examples/engines/tiny_model.py")["MODEL"])
    (machine.folder / "root/leak.py").write_text(LEAKING_PYTHON)
    command = f"{setting} {python} -m tenure"
    machine.run(f"{command} run -o recording -- {python} leak.py")
    leak = only_leak(machine, command)
    assert (leak["type"], leak["site"]["line"], leak["live_bytes"]) == ("OrtValue", 4, leak["live_count"] * 65536 * 4)
