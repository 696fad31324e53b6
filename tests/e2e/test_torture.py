"""The host comes to no harm, whatever it does. TENURE_TORTURE=20 runs each case 20 times as long."""

import os
import random
import shutil
import signal
import subprocess
import time

import pytest
from support import CACHE, PROGRAMS, TENURE, report, tenure
from watching import watch

SCALE = int(os.environ.get("TENURE_TORTURE", "1"))
ROUNDS = {"threads": 2000, "fork": 20, "signals": 500, "coroutines": 500, "reload": 4, "daemon": 200}
MODES = pytest.mark.parametrize(
    "mode", [(), ("--guard",), ("--pool",), ("--budget", "2G", "--guard")], ids=["watch", "guard", "pool", "budget"]
)
ENGINE = CACHE / "conda" / "onnxruntime" / "lib" / "libonnxruntime.so"
LLAMA = CACHE / "conda" / "llama" / "lib" / "libllama.so"


@pytest.fixture
def torture(onnx_models):
    return lambda scenario, rounds: [
        str(word) for word in (PROGRAMS / "torture", scenario, rounds, ENGINE, onnx_models / "scale.onnx", LLAMA)
    ]


def start(recording, command, mode=(), **options):
    words = [TENURE, "run", "-o", recording, "--interval", "5ms", *mode, "--", *command]
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def first_file(recording):
    deadline = time.monotonic() + 30
    while not (files := [file for file in recording.glob("*.tenure") if file.stat().st_size]):
        assert time.monotonic() < deadline
        time.sleep(0.001)
    return files[0]


@MODES
@pytest.mark.parametrize("scenario", ROUNDS)
def test_the_program_survives_and_is_recorded(tmp_path, torture, scenario, mode):
    command = torture(scenario, ROUNDS[scenario] * SCALE)
    watched = watch(tmp_path, *command, options=("--interval", "5ms", *mode), timeout=90 * SCALE)
    assert (watched.status, watched.stdout) == (0, f"survived {scenario}\n"), watched.stderr
    assert watched.findings("double-release") == watched.findings("release-in-use") == []
    # A daemon stops its own recording. If it then lives long enough, the command sees its end from outside.
    process = watched.report["processes"][0]
    is_seen_from_outside = any("from outside" in notice for notice in process["notices"])
    assert scenario == "daemon" or not is_seen_from_outside, watched.stderr
    assert process["exited"] is (scenario != "daemon" or is_seen_from_outside), watched.stderr


@MODES
def test_the_program_uses_up_its_address_space(tmp_path, torture, mode):
    watched = watch(tmp_path, *torture("address-limit", 2 * SCALE), options=("--interval", "5ms", *mode))
    assert (watched.status, watched.stdout) == (0, "survived address-limit\n"), watched.stderr
    assert watched.report["processes"][0]["exited"] or "stopped watching" in watched.stderr


@pytest.mark.parametrize("how", ["closed", "broken pipe"])
def test_there_is_no_standard_error(tmp_path, torture, how):
    def lose_it():
        reader, writer = os.pipe()
        os.close(reader)
        os.close(2) if how == "closed" else os.dup2(writer, 2)

    watched = watch(tmp_path, *torture("leak", 50), preexec_fn=lose_it)
    assert (watched.status, watched.stdout, watched.stderr) == (0, "survived leak\n", "")
    assert watched.report["processes"][0]["exited"]


@MODES
def test_the_recording_is_deleted(tmp_path, torture, mode):
    with start(tmp_path / "r", torture("leak", 300), mode) as running:
        first_file(tmp_path / "r")
        shutil.rmtree(tmp_path / "r")
        stdout, stderr = running.communicate(timeout=60)
    assert (running.returncode, stdout) == (0, "survived leak\n")
    assert stderr.count("stopped watching") == 1
    assert "No such file" in stderr


def test_sigkill_at_random_moments_leaves_a_recording(tmp_path, torture):
    moments = random.Random(1)
    for attempt in range(10 * SCALE):
        recording = tmp_path / str(attempt)
        with start(recording, torture("fork", 10**9), start_new_session=True) as running:
            file = first_file(recording)
            time.sleep(moments.random() ** 3 * 0.4)
            os.killpg(running.pid, signal.SIGKILL)
        first = report(recording)["processes"][0]
        assert (str(first["pid"]), first["exited"]) == (file.stem, False)


@MODES
def test_tenure_inside_tenure(tmp_path, torture, mode):
    inner = [TENURE, "run", "-o", tmp_path / "inner", *mode, "--", *torture("leak", 100)]
    outer = tenure("run", "-o", tmp_path / "outer", *mode, "--", *inner)
    assert (outer.returncode, outer.stdout) == (0, "survived leak\n"), outer.stderr
    (process,) = report(tmp_path / "inner")["processes"]
    assert [one["live_count"] for one in process["objects"] if one["type"] == "OrtValue"] == [100]
    assert report(tmp_path / "outer")["processes"][0]["exited"]
