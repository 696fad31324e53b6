import os
import subprocess

from support import BUILD, PROGRAMS, output_of


def run_example(folder, **variables):
    environment = os.environ | {"LD_LIBRARY_PATH": str(folder)} | variables
    return subprocess.run([PROGRAMS / "decode_loop"], capture_output=True, text=True, timeout=60, env=environment)


def test_the_example_prints_its_output():
    for checking in "01":
        result = run_example(BUILD / "cuda-test-driver", TENURE_CHECK=checking)
        assert (result.returncode, result.stdout, result.stderr) == (0, output_of("buffers/decode_loop.cpp"), "")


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
