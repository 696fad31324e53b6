import os
import subprocess

from support import BUILD, PROGRAMS, ROOT


def run_example(folder, **variables):
    environment = os.environ | {"LD_LIBRARY_PATH": str(folder)} | variables
    return subprocess.run([PROGRAMS / "decode_loop"], capture_output=True, text=True, timeout=60, env=environment)


def test_the_manual_shows_the_example_and_its_output():
    text = (ROOT / "docs/buffers.md").read_text()
    assert (ROOT / "examples/buffers/decode_loop.cpp").read_text() in text
    for checking in "01":
        result = run_example(BUILD / "cuda-test-driver", TENURE_CHECK=checking)
        assert (result.returncode, result.stderr) == (0, "")
        assert f"```text\n{result.stdout}```" in text


def test_a_driver_that_cannot_be_loaded_is_one_clear_error(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("not a library")
    result = run_example(tmp_path)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "libcuda.so.1" in line


def test_a_driver_without_devices_is_one_clear_error():
    result = run_example(BUILD / "cuda-test-driver", TEST_CUDA_DEVICES="")
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "device" in line
