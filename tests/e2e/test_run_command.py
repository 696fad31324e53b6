"""`tenure run` and `tenure report` as commands: the program is unharmed, and bad input gets one message."""

import os
import resource
import shutil
import signal
import stat
import subprocess

import pytest
from support import BUILD, PROGRAMS, TENURE, report, tenure
from watching import watch

PLAIN = PROGRAMS / "plain_program"


def assert_one_message(result, status, *words):
    assert (result.returncode, len(result.stderr.splitlines())) == (status, 1), result.stderr
    assert all(word in result.stderr for word in words), result.stderr


def test_streams_arguments_and_status_are_the_programs(tmp_path):
    words = ["--help", "", "[a,b]", "--", "++", "a b"]
    script = 'cat; printf "<%s>" "$@"; echo oops >&2; exit 5'
    watched = watch(tmp_path, "sh", "-c", script, "sh", *words, input="in\n", options=("--fail-on-leak",))
    assert (watched.status, watched.stdout) == (5, "in\n" + "".join(f"<{word}>" for word in words))
    assert watched.stderr.startswith("oops\n")
    assert watched.report["verdict"] == "too-short"
    assert "\x1b" not in watched.stderr


@pytest.mark.parametrize("scenario", ["probe", "descriptors", "sigwait", "pthread_exit", "fork", "unshare"])
def test_the_program_behaves_as_it_does_bare(tmp_path, scenario):
    bare = subprocess.run([PLAIN, scenario], capture_output=True, text=True, check=True)
    watched = watch(tmp_path, PLAIN, scenario, options=("--interval", "1ms"))
    assert bare.stdout
    assert (watched.status, watched.stdout) == (0, bare.stdout)


def test_a_program_built_with_address_sanitizer_starts(tmp_path):
    watched = watch(tmp_path, PROGRAMS / "sanitized_program")
    assert (watched.status, watched.stdout) == (7, "ran\n")


def test_signals_reach_the_program_and_the_recording_is_readable_meanwhile(tmp_path):
    script = "trap 'echo caught' USR1; echo ready; while :; do sleep 0.05; done"
    command = [TENURE, "run", "-o", tmp_path / "r", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as running:
        try:
            assert running.stdout.readline() == "ready\n"
            running.send_signal(signal.SIGUSR1)
            assert running.stdout.readline() == "caught\n"
            assert report(tmp_path / "r")["processes"][0]["exited"] is False
        finally:
            running.terminate()
        assert running.wait(30) == 128 + signal.SIGTERM
        assert "Verdict" in running.stderr.read()


def test_a_missing_or_unrunnable_command(tmp_path):
    assert_one_message(tenure("run", "--", "no-such-program", cwd=tmp_path), 127, "no-such-program", "not found")
    assert_one_message(tenure("run", "--", "/dev/null", cwd=tmp_path), 126, "Permission denied")
    assert_one_message(tenure("run", cwd=tmp_path), 2, "needs a program")
    assert_one_message(tenure("run", "java", "-jar", cwd=tmp_path), 2, "after --")
    assert_one_message(tenure("run", "--interval", "soon", "--", "true", cwd=tmp_path), 2, "soon")
    assert list(tmp_path.iterdir()) == []


def test_an_unwritable_folder_or_a_full_disk_stops_the_run_before_it_starts(tmp_path):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    touch = ["--", "touch", tmp_path / "ran"]
    assert_one_message(tenure("run", "-o", "/proc/recording", *touch), 125, "/proc/recording")
    assert_one_message(tenure("run", "-o", tmp_path / "r", *touch, preexec_fn=no_room), 125, "File too large")
    assert list(tmp_path.iterdir()) == []


def test_a_disk_that_fills_up_switches_the_agent_off(tmp_path):
    watched = watch(tmp_path, PLAIN, "file-limit")
    assert (watched.status, watched.stdout) == (0, "alive\n")
    assert watched.stderr.count("stopped watching") == 1
    assert "File too large" in watched.stderr


def test_a_static_program_runs_and_is_said_to_be_unwatched(tmp_path):
    result = tenure("run", "--", PROGRAMS / "static_program", cwd=tmp_path)
    assert_one_message(result, 7, "statically linked")
    assert result.stdout == "ran\n"


def test_recordings_are_private_hold_no_environment_and_are_never_overwritten(tmp_path):
    watch(tmp_path, "true", env={**os.environ, "PASSWORD": "swordfish"})
    (file,) = (tmp_path / "recording").iterdir()
    before = file.read_bytes()
    assert b"swordfish" not in before
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file.parent, file)] == [0o700, 0o600]
    assert_one_message(tenure("report", file, "-o", file), 2, "not overwritten")
    assert tenure("run", "-o", file.parent, "--", "true").returncode == 0
    assert (tmp_path / "recording.1" / file.name).read_bytes() == before
    for _ in range(2):
        tenure("run", "--", "true", cwd=tmp_path)
    assert len(list(tmp_path.glob("tenure-*"))) == 2


def test_what_is_no_recording(tmp_path):
    (tmp_path / "notes.txt").write_text("some notes, and more notes")
    (tmp_path / "newer.tenure").write_bytes(b"\x89TENURE\n\x09\0\0\0")
    (tmp_path / "empty").mkdir()
    os.mkfifo(tmp_path / "pipe")
    for name, words in [
        ("notes.txt", "not a tenure recording"),
        ("pipe", "not a tenure recording"),
        ("empty", "not a tenure recording"),
        ("newer.tenure", "newer tenure"),
        ("absent", "No such file"),
    ]:
        assert_one_message(tenure("report", tmp_path / name), 2, name, words)


def test_hostile_text_stays_text(tmp_path):
    result = subprocess.run([TENURE, "run", "-o", tmp_path / "r", "--", "true", b"\x1b[2J\xff\n"], capture_output=True)
    assert b"\\x1b[2J\\xff\\x0a" in result.stderr
    assert report(tmp_path / "r")["processes"][0]["command"][1] == "\x1b[2J\ufffd\n"


def test_a_moved_copy_finds_its_libraries_even_under_a_name_with_spaces(tmp_path):
    home = tmp_path / "my tools"
    shutil.copytree(BUILD / "bin", home / "bin")
    shutil.copytree(BUILD / "lib", home / "lib", symlinks=True)
    (tmp_path / "link").symlink_to(home / "bin" / "tenure")
    result = subprocess.run(
        [tmp_path / "link", "run", "--", "sleep", "2.2"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "Verdict: steady" in result.stderr
