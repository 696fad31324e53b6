import ctypes
import json
import os
import resource
import runpy
import shutil
import subprocess
import sys

import pytest
from support import BUILD, MIB, ROOT, tenure

PR_SET_THP_DISABLE = 41


def with_driver(devices, folder=BUILD / "cuda-test-driver"):
    return os.environ | {"LD_LIBRARY_PATH": str(folder), "TEST_CUDA_DEVICES": devices}


def doctor(*arguments, **options):
    result = tenure("doctor", *arguments, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_it_lists_devices_and_what_one_lacks():
    found = json.loads(doctor("--format", "json", env=with_driver("1024,64:plain")))
    devices = [(each["space"], each["free_bytes"], each["virtual_memory"]) for each in found["devices"]]
    assert devices == [("cuda:0", 1024 * MIB, True), ("cuda:1", 64 * MIB, False)]
    assert "Virtual memory mapping on cuda:1" in doctor(env=with_driver("1024,64:plain"))


def test_it_tells_a_broken_driver_from_one_without_devices(tmp_path):
    assert "the driver finds none" in doctor(env=with_driver(""))
    (tmp_path / "libcuda.so.1").write_text("not a library")
    assert "no usable CUDA driver" in doctor(env=with_driver("", tmp_path))
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", tmp_path / "libcuda.so.1"], input=b"int cuInit;", check=True)
    assert "lacks cuDriverGetVersion" in doctor(env=with_driver("", tmp_path))


def test_it_sees_the_limits_of_its_process():
    def restrict():
        resource.setrlimit(resource.RLIMIT_AS, (2048 * MIB, 2048 * MIB))
        ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))

    found = json.loads(doctor("--format", "json", preexec_fn=restrict))
    assert found["address_space_limit_bytes"] == 2048 * MIB
    assert not found["huge_pages"]["used"]
    assert any(item.startswith("Huge pages") for item in found["missing"])


def test_the_bundle_runs_by_itself_and_fails_without_a_device(tmp_path):
    archive = tmp_path / "bundle.tar.gz"
    subprocess.run([ROOT / "bench/gpu/bundle.sh", archive], check=True)
    subprocess.run(["tar", "-xf", archive], cwd=tmp_path, check=True)
    assert sum(file.lstat().st_size for file in (tmp_path / "tenure-gpu").rglob("*")) < 60 * MIB
    (tmp_path / "short.trace").write_text("a 0 3000000\na 1 100\nf 0\nr\n")
    # Without nvidia-smi, which knows nothing of the test driver's devices.
    (tmp_path / "path").mkdir()
    for name, program in {"python3": os.path.realpath(sys.executable), "dirname": shutil.which("dirname")}.items():
        (tmp_path / "path" / name).symlink_to(program)

    def run(devices):
        variables = with_driver(devices) | {"PATH": str(tmp_path / "path")}
        command = ["tenure-gpu/run", "short.trace"]
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)

    result = run("1024")
    assert result.returncode == 0, result.stdout + result.stderr
    assert (tmp_path / "tenure-gpu-results.txt").read_text() == result.stdout
    assert {"tenure", "cuMemAlloc", "cuMemAllocAsync"} <= set(result.stdout.split())
    for check in ("leak", "unload", "budget"):
        assert f"passed: {check} through driver" in result.stdout
        # The real runtime needs more of a driver than the test driver has.
        assert f"not run: {check} through libcudart.so.12" in result.stdout
    assert run("").returncode != 0


def test_the_bundle_reads_nvidia_smi_and_fails_where_that_disagrees():
    checks = runpy.run_path(str(ROOT / "bench/gpu/checks.py"))
    assert [checks["bytes_in"]("17, 300\n4711, 520\n9, [N/A]\n", pid) for pid in (4711, 9, 5)] == [
        520 * MIB,
        None,
        None,
    ]
    assert checks["compare"]("leaked", 256 * MIB, 500 * MIB, 758 * MIB) == "leaked: tenure 256 MiB, nvidia-smi 258 MiB"
    for after in (700, 800):
        with pytest.raises(checks["Failed"]):
            checks["compare"]("leaked", 256 * MIB, 500 * MIB, after * MIB)
