"""`java -jar tenure.jar` and the .NET tool, which must behave as the command that they carry."""

import os
import pty
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

import dotnet_support as dotnet
import pytest
from support import BUILD, CACHE, TENURE

JAR = BUILD / "java/tenure.jar"
NOBODY = 65534
# What a program can see of how it was started.
INHERITED = (
    "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; umask; env | cut -d= -f1 | sort | cksum; cat;"
    "printf '[%s]' \"$@\"; echo complaint >&2; exit 7"
)
WAITS = ["sh", "-c", "sleep 0.3; echo ready; exec sleep 60"]
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")


@pytest.fixture(scope="module")
def public():
    """A folder that other users can read."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def pack(project, folder, native):
    properties = [f"-p:TenureNative={native}", f"-p:ProjectOutput={folder}/{project}/"]
    dotnet.sdk("pack", dotnet.BINDING / project, *properties, "--output", folder)
    (package,) = folder.glob(f"{project}.[0-9]*.nupkg")
    return package


@pytest.fixture(scope="module")
def tool(public):
    feed = pack("Tenure.Tool", public / "feed", BUILD / "native").parent
    words = ["tool", "install", "Tenure.Tool", "--tool-path", public / "tool", "--add-source", feed]
    dotnet.cli(*words, "--configfile", dotnet.BINDING / "nuget.config")
    return public / "tool/tenure"


@pytest.fixture(scope="module", params=["jar", "tool"])
def launcher(request, public):
    return ["java", "-jar", shutil.copy(JAR, public)] if request.param == "jar" else [request.getfixturevalue("tool")]


@pytest.fixture(autouse=True)
def surroundings(public, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(public / "cache"))
    monkeypatch.setenv("DOTNET_ROOT", str(dotnet.host(dotnet.OLDEST).parent))
    monkeypatch.chdir(tmp_path)


def run(*words, status=0, **options):
    result = subprocess.run(words, capture_output=True, timeout=90, **options)
    assert result.returncode == status, result.stderr
    return result


@contextmanager
def idle_process(**options):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **options) as process:
        process.stdin.write(b"started\n")
        process.stdout.readline()
        yield str(process.pid)


def agent_of(*launcher, **options):
    return Path(shlex.split(run(*launcher, "env", **options).stdout.decode())[1].removeprefix("LD_PRELOAD="))


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_the_program_starts_as_under_the_command(launcher, locale, monkeypatch):
    monkeypatch.setenv("LC_ALL", locale)
    arguments = ["two words", "", "größe", b"\xff\xfe", "@file", "*", "-version", ""]

    def as_under_nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        # A background job inherits it ignored, which a JVM forgets; docs/install.md says so.
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    with open(__file__) as passed:
        options = {"input": b"input\n", "pass_fds": [passed.fileno()], "preexec_fn": as_under_nohup, "status": 7}
        real, launched = (
            run(*command, "run", "--quiet", "-o", folder, "--", "bash", "-c", INHERITED, "bash", *arguments, **options)
            for command, folder in (([TENURE], "real"), (launcher, "launched"))
        )
    assert b"[two words][][gr\xc3\xb6\xc3\x9fe][\xff\xfe]" in real.stdout
    assert (launched.stdout, launched.stderr) == (real.stdout, real.stderr)


def test_it_becomes_the_command_and_leaves_nothing_of_its_runtime(launcher, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    script = "echo $PPID; readlink /proc/$PPID/exe; kill -KILL $$"
    started = subprocess.Popen([*launcher, "run", "-o", "recording", "--", "sh", "-c", script], stdout=subprocess.PIPE)
    pid, program = started.communicate(timeout=90)[0].decode().split()
    assert (started.returncode, int(pid)) == (128 + signal.SIGKILL, started.pid)
    assert program.endswith("/bin/tenure")
    assert not [*Path("/tmp").glob(f"hsperfdata_*/{pid}"), *tmp_path.glob(f"*-{pid}-*")]
    assert b'"verdict"' in run(*launcher, "report", "recording", "--format", "json").stdout


def test_ctrl_c_ends_the_program_and_the_report_follows(launcher):
    controller, terminal = pty.openpty()
    words = ["setsid", "--ctty", "env", "--default-signal", *launcher, "run", "--", *WAITS]
    started = subprocess.Popen(words, stdin=terminal, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert started.stdout.readline() == b"ready\n"
    os.write(controller, b"\x03")
    assert b"The recording is in" in started.communicate(timeout=30)[1]
    assert started.returncode == 128 + signal.SIGINT
    os.close(controller)
    os.close(terminal)


def unshare(*options):
    words = ["unshare", "--map-root-user", *options]
    if subprocess.run([*words, "true"]).returncode:
        pytest.skip("it needs namespaces")
    return words


def test_as_a_containers_first_process_it_passes_on_sigterm(launcher):
    words = [*unshare("--pid", "--kill-child", "--mount-proc"), *launcher, "run", "--", *WAITS]
    started = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert started.stdout.readline() == b"ready\n"
    os.kill(int(run("pgrep", "--parent", str(started.pid)).stdout), signal.SIGTERM)
    assert b"The recording is in" in started.communicate(timeout=30)[1]
    assert started.returncode == 128 + signal.SIGTERM


def test_starts_at_once_share_one_copy_which_is_mended(launcher, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "new cache"))
    starts = [subprocess.Popen([*launcher, "run", "--quiet", "--", "sleep", "0.2"], umask=0o077) for _ in range(4)]
    assert [start.wait(90) for start in starts] == [0] * 4
    (agent,) = tmp_path.glob("new cache/*/*/lib/libtenure-agent.so")
    assert {path.stat().st_mode & 0o777 for path in (agent, *agent.parents[:3])} == {0o755}
    command = agent.parents[1] / "bin/tenure"
    kept = command.stat().st_ino
    agent.unlink()
    run(*launcher, "--version")
    assert agent.exists() and command.stat().st_ino == kept


def test_where_nothing_can_run_it_names_the_remedy(launcher, tmp_path):
    (tmp_path / "noexec").mkdir()
    script = """mount -t tmpfs -o noexec none noexec && mount -t tmpfs -o ro none /var/cache &&
        XDG_CACHE_HOME=$PWD/noexec/cache TMPDIR=$PWD/noexec exec "$@" --version"""
    message = run(*unshare("--mount"), "sh", "-c", script, "sh", *launcher, status=125).stderr.decode()
    assert message.count("\n") == 1 and "programs cannot run from there" in message and "Set XDG_CACHE_HOME" in message


@as_root
def test_another_user_needs_no_home_and_trusts_no_folder_that_others_can_write(launcher, public, monkeypatch):
    if launcher[0] != "java":
        runtime = public / "dotnet"
        for part in ("host", "shared/Microsoft.NETCore.App"):
            shutil.copytree(dotnet.host(dotnet.OLDEST).parent / part, runtime / part)
        monkeypatch.setenv("DOTNET_ROOT", str(runtime))
    scratch = Path(tempfile.mkdtemp(dir=public))
    scratch.chmod(0o1777)
    options = {"user": NOBODY, "cwd": "/"}
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv("HOME", str(public))
    assert agent_of(*launcher, **options).is_relative_to(scratch / f"tenure-{NOBODY}")
    monkeypatch.delenv("HOME")
    assert agent_of(*launcher, **options).exists()
    (scratch / f"tenure-{NOBODY}").chmod(0o777)
    assert b"only you can write to" in run(*launcher, "env", status=125, **options).stderr


@as_root
def test_it_attaches_to_another_users_process(launcher):
    with idle_process(user=NOBODY, cwd="/") as pid:
        assert b"the recording is in" in run(*launcher, "attach", pid, "--for", "300ms").stderr


def test_the_tool_runs_on_a_later_runtime(tool, monkeypatch):
    monkeypatch.setenv("DOTNET_ROOT", str(dotnet.host(dotnet.NEWEST).parent))
    assert run(tool, "--version").stdout == run(TENURE, "--version").stdout


def test_the_jars_hints_name_the_jar_and_a_later_java_adds_no_warning():
    java = CACHE / "conda/jdk25/bin/java"
    result = run(java, "-jar", JAR, "report", "--help")
    assert f"\n  java -jar {JAR} report recording\n".encode() in result.stdout and not result.stderr
    with idle_process() as pid:
        assert f"`java -jar {JAR} attach`".encode() in run(java, "-jar", JAR, "why", pid).stdout


def test_the_jar_takes_arguments_from_a_file(tmp_path):
    (tmp_path / "words").write_text(f"-jar {JAR} run --quiet -- echo first")
    assert run("java", "@words", b"l\xe4st").stdout == b"first l\xe4st\n"


def test_a_debuggers_port_is_left_for_the_watched_jvm(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", f"-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address={address}")
    run("java", "-jar", JAR, "run", "--", "java", "-version")


def test_the_library_package_has_a_runtime_for_each_processor(tmp_path):
    processors = {"linux-x64": "linux-x86_64", "linux-arm64": "linux-aarch64"}
    for name in processors.values():
        (tmp_path / name / "lib").mkdir(parents=True)
        (tmp_path / name / "lib/libtenure.so.1").write_text(name)
    with zipfile.ZipFile(pack("Tenure", tmp_path / "feed", tmp_path)) as package:
        for runtime, name in processors.items():
            assert package.read(f"runtimes/{runtime}/native/libtenure.so") == name.encode()
