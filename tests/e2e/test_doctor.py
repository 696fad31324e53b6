import ctypes
import json
import os
import resource
import subprocess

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
    assert sum(file.stat().st_size for file in (tmp_path / "tenure-gpu").iterdir()) < 60 * MIB
    (tmp_path / "short.trace").write_text("a 0 3000000\na 1 100\nf 0\nr\n")
    command = ["tenure-gpu/run", "short.trace"]
    result = subprocess.run(command, cwd=tmp_path, env=with_driver("1024"), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert {"tenure", "cuMemAlloc", "cuMemAllocAsync"} <= set(result.stdout.split())
    assert subprocess.run(command, cwd=tmp_path, env=with_driver(""), capture_output=True).returncode != 0
