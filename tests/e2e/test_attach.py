"""Coming to a process that is running already."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from pythons import python_of
from running import SERVICES, SOURCE_OF, Service, command_for, running
from support import MIB, PROGRAMS, TENURE, line_of, report, tenure

ONE_THREAD = SERVICES / "one_thread.c"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can start another user's process")


@pytest.fixture
def service(tmp_path, onnx_models):
    def start(runtime, mode, *options, **variables):
        return running([*command_for(runtime, tmp_path, *options), onnx_models / "scale.onnx", mode], **variables)

    return start


@contextmanager
def one_thread(how, *around, program=PROGRAMS / "one_thread"):
    """It must end well when told to."""
    with subprocess.Popen([*around, program, how], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        target = Service(process)
        try:
            yield target
        finally:
            time.sleep(0.2)
            os.kill(target.pid if around else process.pid, signal.SIGUSR1)
    assert process.returncode == 0


def attach(pid, folder, seconds):
    result = tenure("attach", pid, "-o", folder, "--for", seconds)
    assert result.returncode == 0, result.stderr
    return result.stdout, report(folder)


def held_bytes(findings, name):
    holders = [holder for finding in findings for holder in finding["holders"] if holder["state"] == "held"]
    return sum(one["live_bytes"] for one in holders if one["path"][0]["name"].lower().endswith(name))


def why(pid):
    result = tenure("why", pid, "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def assert_refused(target, tmp_path, *words):
    assert tenure("run", "-o", tmp_path / "earlier", "--", "true").returncode == 0
    result = tenure("attach", target.pid, "-o", tmp_path / "earlier", "--for", 0)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1), result.stderr
    assert all(word in result.stderr for word in words), result.stderr
    assert not target.has_agent() and not (tmp_path / "earlier.1").exists()
    (process,) = why(target.pid)["processes"]
    assert sum(process["parts"].values()) == process["resident_bytes"] > 0 and words[0] in process["notices"][0]


def scratch_folders(pid):
    return list(Path("/tmp").glob(f".tenure-{pid}-*"))


@pytest.mark.parametrize("runtime", ["c", "python", "java", "java25", "dotnet", "dotnet6"])
def test_a_leak_gets_its_line_and_holder_and_so_does_what_was_kept_earlier(service, tmp_path, runtime):
    source = SOURCE_OF[runtime.rstrip("256")]
    with service(runtime, "leak") as target:
        earlier = why(target.pid)
        # This is the second visit.
        result = tenure("attach", target.pid, "-o", tmp_path / "recording", "--for", 6)
        assert result.returncode == 0 and scratch_folders(target.pid) == []
    assert held_bytes(earlier["findings"], "warm") == pytest.approx(50 * MIB, rel=0.1), earlier
    assert "unknown origin" in " ".join(earlier["processes"][0]["notices"])
    found = report(tmp_path / "recording")
    (leak,) = (one for one in found["findings"] if one["kind"] != "malloc-retention")
    assert (found["verdict"], leak["type"], leak["accuracy"]) == ("leak", "OrtValue", "exact"), result.stdout
    # In optimised code, .NET 6 may give the statement before.
    lines = {line_of(source, " inferred") - back for back in range(2 if runtime == "dotnet6" else 1)}
    assert Path(leak["site"]["file"]).name == source.name and leak["site"]["line"] in lines, result.stdout
    assert held_bytes([leak], "kept") > 0.7 * leak["live_bytes"], result.stdout
    (process,) = found["processes"]
    assert process["ending"] == {"how": "running"} and process["resident_bytes_at_attach"] > 50 * MIB
    assert process["parts"]["unexplained"] < process["resident_bytes"] / 4, result.stdout


@pytest.mark.parametrize("runtime", ["c", "python", "java", "dotnet"])
def test_replacing_what_was_made_earlier_is_no_fault(service, tmp_path, runtime):
    with service(runtime, "turnover") as target:
        text, found = attach(target.pid, tmp_path / "recording", 5)
    assert found["verdict"] in ("steady", "retained"), text
    assert {one["kind"] for one in found["findings"]} <= {"malloc-retention"}, text


@pytest.mark.parametrize("version", ["310", "314"])
def test_other_pythons(tmp_path, version):
    script = tmp_path / "cache.py"
    script.write_text(
        "import time\nCACHE = []\nprint(flush=True)\n"
        "for _ in range(1000):\n  CACHE.append(b'1' * 10**6)\n  time.sleep(0.05)"
    )
    with subprocess.Popen([python_of(version), script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        text, found = attach(process.pid, tmp_path / "recording", 5)
        process.kill()
    assert found["findings"][0]["site"]["line"] == 5 and held_bytes(found["findings"], "cache"), text


@pytest.mark.parametrize("how", ["sleep", "poll", "epoll", "compute"])
def test_a_borrowed_thread_goes_on_as_it_was(tmp_path, how):
    with one_thread(how) as target:
        for _ in range(3):
            assert attach(target.pid, tmp_path / "recording", 0)[1]["processes"][0]["pid"] == target.pid
        deadline = time.monotonic() + 20
        while target.figure("Threads") > 1:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_the_target_carries_on_whenever_the_command_is_killed(tmp_path):
    delays = random.Random(18)
    for _ in range(6):
        with one_thread("compute") as target:
            pid = target.pid
            for _ in range(5):
                with subprocess.Popen(
                    [TENURE, "attach", str(pid), "-o", tmp_path / "cut"], stderr=subprocess.DEVNULL
                ) as command:
                    status = Path(f"/proc/{pid}/status")
                    deadline = time.monotonic() + 1
                    while "TracerPid:\t0" in status.read_text() and time.monotonic() < deadline:
                        pass
                    time.sleep(delays.uniform(0, 0.004))
                    command.kill()
            attach(pid, tmp_path / "whole", 0)
            assert scratch_folders(pid) == []


def test_ctrl_c_gives_the_report_and_meanwhile_why_works_but_no_second_attach(tmp_path):
    with one_thread("leak") as target:
        words = [TENURE, "attach", str(target.pid), "-o", tmp_path / "recording"]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as command:
            assert "attached to process" in command.stderr.readline()
            second = tenure("attach", target.pid, "-o", tmp_path / "second")
            answer = why(target.pid)
            command.send_signal(signal.SIGINT)
            text = command.communicate()[0]
    assert second.returncode == 2 and "another tenure is attached" in second.stderr
    assert held_bytes(answer["findings"], "blocks") and command.returncode == 0 and text.startswith("Verdict:")


def test_a_target_that_is_killed_meanwhile_gets_a_post_mortem(tmp_path):
    with subprocess.Popen([PROGRAMS / "one_thread", "leak"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        words = [TENURE, "attach", str(process.pid), "-o", tmp_path / "recording"]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as command:
            command.stderr.readline()
            time.sleep(5)
            process.kill()
            text = " ".join(command.communicate()[0].split())
    assert text.startswith(f"Process {process.pid} ") and "A leak had taken" in text, text
    assert "died of signal 9" in text or "did not see how" in text


def test_a_thread_that_writes_is_not_cut_short(tmp_path):
    with one_thread("write") as target:
        result = tenure("attach", target.process.pid, "-o", tmp_path / "recording", "--for", 0)
    assert result.returncode == 2 and "none of its threads" in result.stderr


@pytest.mark.parametrize("how", ["sleep", "epoll"])
def test_a_signal_that_comes_while_the_thread_is_borrowed_ends_its_wait(tmp_path, how):
    with subprocess.Popen([PROGRAMS / "one_thread", how], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with subprocess.Popen([TENURE, "why", str(process.pid)], stdout=subprocess.DEVNULL) as command:
            while command.poll() is None and "SigBlk:\tffff" not in Path(f"/proc/{process.pid}/status").read_text():
                pass
            process.send_signal(signal.SIGUSR1)
        try:
            assert process.wait(20) == 0
        finally:
            process.kill()


def test_a_process_that_forks_is_watched_throughout(tmp_path):
    with one_thread("fork") as target:
        assert attach(target.process.pid, tmp_path / "recording", 3)[1]["processes"][0]["seconds"] > 2


def test_an_exec_ends_the_watch_and_is_told(tmp_path):
    with subprocess.Popen(
        ["sh", "-c", "echo; read line; exec sleep 60"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        words = [TENURE, "attach", str(process.pid), "-o", tmp_path / "recording"]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as command:
            assert "attached" in command.stderr.readline()
            process.stdin.close()
            said = command.stderr.read()
        process.kill()
    assert "has started another program" in said


def test_new_is_sampled_on_an_allocator_that_has_its_own(tmp_path):
    with subprocess.Popen([PROGRAMS / "with_new"], env=os.environ | {"LD_PRELOAD": "libjemalloc.so.2"}) as process:
        time.sleep(0.5)
        assert "jemalloc" in Path(f"/proc/{process.pid}/maps").read_text()
        text, found = attach(process.pid, tmp_path / "recording", 5)
        process.kill()
    assert [one["site"]["line"] for one in found["findings"]] == [line_of(SERVICES / "with_new.cpp", "// kept")], text


def test_a_program_that_takes_the_address_of_dlclose_survives(tmp_path):
    with subprocess.Popen([PROGRAMS / "with_dlclose"]) as process:
        time.sleep(0.5)
        attach(process.pid, tmp_path / "recording", 1)
        process.kill()
    assert process.returncode == -signal.SIGKILL


def container(tmp_path, *hidden):
    """Its own ids and /tmp, and /mnt for what is in `tmp_path`. It cannot see tenure."""
    mounts = [f"mount --bind {tmp_path} /mnt", *(f"mount -t tmpfs none {folder}" for folder in ("/tmp", *hidden))]
    tmp_path.chmod(0o755)
    return [
        "unshare",
        "--mount",
        "--pid",
        "--fork",
        "--mount-proc",
        "sh",
        "-c",
        " && ".join([*mounts, 'exec "$@"']),
        "sh",
    ]


@needs_root
def test_from_the_host_to_another_user_in_a_container(tmp_path):
    shutil.copy(PROGRAMS / "one_thread", tmp_path)
    with one_thread("leak", *container(tmp_path, TENURE.parents[1]), *NOBODY, program="/mnt/one_thread") as target:
        text, _ = attach(target.pid, tmp_path / "recording", 5)
        assert why(target.pid)["processes"][0]["pid"] == target.pid
        left = list(Path(f"/proc/{target.pid}/root/tmp").rglob("*"))
        assert left and {(path.stat().st_uid, path.stat().st_mode & 0o077) for path in left} == {(65534, 0)}
    assert f"one_thread.c:{line_of(ONE_THREAD, '// leaked')}" in text and "held by blocks" in text, text


@needs_root
@pytest.mark.parametrize("runtime", ["java", "dotnet"])
def test_from_a_debug_container_that_shares_only_the_ids(tmp_path, onnx_models, runtime):
    shutil.copy(onnx_models / "scale.onnx", tmp_path)
    command = [str(word).replace(str(tmp_path), "/mnt") for word in command_for(runtime, tmp_path)]
    with running([*container(tmp_path, TENURE.parents[1] / "lib"), *command, "/mnt/scale.onnx", "steady"]) as target:
        beside = ["nsenter", f"--target={target.pid}", "--pid", "unshare", "--mount", "--mount-proc"]
        result = subprocess.run([*beside, TENURE, "why", "1", "--format", "json"], capture_output=True, text=True)
    assert held_bytes(json.loads(result.stdout)["findings"], "warm") > 40 * MIB, result.stdout


@needs_root
def test_root_follows_no_link_of_the_target(tmp_path):
    shutil.copy(PROGRAMS / "one_thread", tmp_path)
    (tmp_path / "bait").mkdir(0o700)
    (tmp_path / "bait" / "precious").write_text("the host's")
    os.chown(tmp_path / "bait", 65534, 65534)
    with one_thread("sleep", *container(tmp_path), *NOBODY, program="/mnt/one_thread") as target:
        started = int(Path(f"/proc/{target.pid}/stat").read_text().split()[21]) + 1
        Path(f"/proc/{target.pid}/root/tmp/.tenure-1-{started}-0").symlink_to(tmp_path / "bait")
        words = [TENURE, "attach", str(target.pid), "-o", tmp_path / "out"]
        with subprocess.Popen(words, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as command:
            assert "attached" in command.stderr.readline()
            (recording,) = Path(f"/proc/{target.pid}/root/tmp").glob(".tenure-1-*/1.tenure")
            recording.with_name("2.tenure").symlink_to(tmp_path / "bait" / "precious")
            time.sleep(0.5)
            command.terminate()
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["1.tenure"]
    assert [path.name for path in (tmp_path / "bait").iterdir()] == ["precious"]


@needs_root
def test_why_asks_a_watched_process_in_a_container(tmp_path):
    around = [*container(tmp_path), TENURE, "run", "--quiet", "-o", "/tmp/recording", "--"]
    with one_thread("leak", *around) as target:
        time.sleep(2)
        assert held_bytes(why(target.pid)["findings"], "blocks")


@needs_root
def test_another_users_process_is_refused(tmp_path):
    shutil.copy(TENURE, tmp_path)
    with one_thread("sleep") as target:
        words = [*container(tmp_path)[:2], *container(tmp_path)[5:], *NOBODY, "/mnt/tenure", "attach", str(target.pid)]
        result = subprocess.run(words, capture_output=True, text=True)
        assert result.returncode == 2 and "as that user, or as root" in result.stderr and not target.has_agent()


def test_a_stopped_process_is_refused_and_can_be_entered_afterwards(tmp_path):
    with one_thread("poll") as target:
        os.kill(target.pid, signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        assert_refused(target, tmp_path, "it is stopped", "kill -CONT")
        os.kill(target.pid, signal.SIGCONT)
        attach(target.pid, tmp_path / "recording", 0)


@pytest.mark.parametrize(
    ("program", "how", "reason"), [("static_thread", "sleep", "glibc"), ("one_thread", "filtered", "filter")]
)
def test_a_process_that_cannot_have_the_agent_is_refused(tmp_path, program, how, reason):
    with one_thread(how, program=PROGRAMS / program) as target:
        assert_refused(target, tmp_path, reason)


@pytest.mark.parametrize(
    ("runtime", "option"),
    [
        ("java", "-XX:+DisableAttachMechanism"),
        ("java25", "-XX:-EnableDynamicAgentLoading"),
        ("dotnet", "DOTNET_EnableDiagnostics=0"),
    ],
)
def test_attaching_that_is_switched_off_stays_off(service, tmp_path, runtime, option):
    with service(runtime, "steady", option) as target:
        assert_refused(target, tmp_path, "switched off", "tenure run")


def test_a_library_that_cannot_load_gives_the_loaders_reason(tmp_path):
    shutil.copytree(TENURE.parent, tmp_path / "bin")
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "libtenure-agent.so").write_text("cut short")
    with one_thread("compute") as target:
        result = subprocess.run(
            [tmp_path / "bin/tenure", "attach", str(target.pid)], capture_output=True, text=True, cwd=tmp_path
        )
    assert result.returncode == 2 and "file too short" in result.stderr


@pytest.mark.parametrize(
    ("words", "problem"), [(["4194305"], "no process"), (["x"], "not a process id"), (["1", "--for", "soon"], "soon")]
)
def test_bad_arguments(words, problem):
    result = tenure("attach", *words)
    assert result.returncode == 2 and problem in result.stderr
