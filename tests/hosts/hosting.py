"""Runs a real program bare and under `tenure run`, and compares the two."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Any

import pytest
from support import BUILD, CACHE, report

PROGRAMS = Path(__file__).parent / "programs"
UNPACKED = [CACHE / "unpacked" / name for name in ("hosts", "hosts-full")]
LIBRARY_FOLDERS = ["/usr/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu/systemd", "/lib/x86_64-linux-gnu"]
MODES = {"plain": [], "guard-pool": ["--guard", "--pool"]}
PATIENCE = 60
# The names of the cases, by their sort and verdict.
VERDICTS: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

# What tenure writes among the program's own errors, and after them.
MESSAGE = re.compile(r"tenure: .*\n")
REPORT = re.compile(r"(?s)\nVerdict: .*\nThe recording is in [^\n]*\n\Z")
STEPPED_ASIDE = re.compile(r"(?i)\b(not|cannot|stopped|nothing was)( be)? (watch|record)|unwatched|stepped aside")


@dataclass(frozen=True)
class Case:
    """`command` and `around` are split into words, not given to a shell. They, `variables` and files named *.conf can
    use $HERE (the working folder, which has a copy of programs/), $PORT, and what `Stage.variables` sets."""

    name: str  # PROGRAM, or PROGRAM:VARIANT
    command: str
    prints: str  # a pattern in the bare run's output, which shows that the case does its work
    files: Mapping[str, str] = field(default_factory=dict)
    prepare: str = ""  # a shell script, run once and unwatched
    around: str = ""  # goes before `tenure run`, and before the bare command
    variables: Mapping[str, str] = field(default_factory=dict)
    status: int = 0
    client: str = ""  # makes it a server: a shell script, run unwatched once $PORT answers. Its output is compared too
    stop: signal.Signals = signal.SIGTERM
    errors: str = ""  # only what matches is compared, where standard error has addresses or times
    recorded: str = ""  # a pattern in the command lines that must be recorded; by default PROGRAM
    processes: int = 1  # how many of those
    to_the_end: bool = False  # they change something midway, so the recording must reach their exit
    private_folder: bool = False  # the recording is in a folder that only its owner may enter, such as root's home
    may_step_aside: str = ""  # why tenure may say that it cannot watch, instead of recording
    needs_root: bool = False
    unprivileged: bool = False  # root runs it, and tenure, as a user who has no other process
    quick: bool = False
    slow: bool = False  # it runs in the plain mode only

    @property
    def program(self) -> str:
        return self.name.partition(":")[0]


def each(*cases: Case) -> pytest.MarkDecorator:
    runs = [
        pytest.param(case, mode, id=f"{case.name}-{mode}", marks=[pytest.mark.quick] if case.quick else [])
        for case in cases
        for mode in MODES
        if mode == "plain" or not case.slow
    ]
    return pytest.mark.parametrize(("case", "mode"), runs)


@dataclass
class Outcome:
    status: int | str
    stdout: str
    stderr: str
    answers: str  # what the client printed


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for_port(server: subprocess.Popen[bytes], port: int) -> bool:
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
            return True
        time.sleep(0.02)
    return False


class Started:
    """A process with a group of its own. Its output goes to files, so a child that lingers cannot block a read."""

    def __init__(self, process: subprocess.Popen[bytes], output: list[Path]) -> None:
        self.process, self.output = process, output

    def wait(self) -> tuple[int | str, str, str]:
        try:
            code = self.process.wait(PATIENCE)
            status: int | str = code if code >= 0 else 128 - code
        except subprocess.TimeoutExpired:
            status = f"still running after {PATIENCE} s"
        stdout, stderr = (path.read_text(errors="backslashreplace") for path in self.output)
        return status, stdout, stderr


class Stage:
    """Where one case runs. Each run gets the same port, and a fresh copy of the same folder at the same path."""

    def __init__(self, case: Case, folder: Path) -> None:
        self.case, self.folder, self.port = case, folder, free_port()
        self.here, self.prepared = folder / "here", folder / "prepared"
        self.user = 100_000 + os.getpid() if case.unprivileged and os.geteuid() == 0 else None
        shutil.copytree(PROGRAMS, self.here, ignore=shutil.ignore_patterns("__pycache__"))
        for name, text in case.files.items():
            (self.here / name).write_text(self.expand(text) if name.endswith(".conf") else text)
        with self.start(["bash", "-euo", "pipefail", "-c", case.prepare]) as script:
            status, stdout, stderr = script.wait()
        assert status == 0, f"the case could not be prepared:\n{stdout}{stderr}"
        if self.user:
            subprocess.run(["chown", "-R", f"{self.user}:{self.user}", folder], check=True)
        self.here.rename(self.prepared)
        self.bare = self.run([])

    def variables(self) -> dict[str, str]:
        system = ["/usr/sbin", "/usr/bin", "/sbin", "/bin"]
        unpacked = [f"{tree}{folder}" for tree in UNPACKED for folder in system]
        # A user who is not root may be unable to search the cache, which a search of PATH would report.
        return {
            "PATH": ":".join(system if self.user else [*unpacked, *system, os.environ["PATH"]]),
            "LANG": "C.UTF-8",
            "HOME": str(self.here),
            "HERE": str(self.here),
            "TMPDIR": str(self.here),
            "PORT": str(self.port),
            "CACHE": str(CACHE),
            "CONDA": str(CACHE / "conda" / "hosts-full"),
            "VENV": str(CACHE / "hosts-full"),
            "UNPACKED": str(UNPACKED[1]),
            "UNPACKED_LIBRARIES": ":".join(f"{tree}{folder}" for tree in UNPACKED for folder in LIBRARY_FOLDERS),
            "PYTHONDONTWRITEBYTECODE": "1",
            "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
        }

    def expand(self, text: str) -> str:
        return Template(text).safe_substitute(self.variables())

    def words(self, text: str) -> list[str]:
        return [self.expand(word) for word in shlex.split(text)]

    @contextlib.contextmanager
    def start(self, command: list[str], user: int | None = None) -> Iterator[Started]:
        variables = self.variables() | {name: self.expand(value) for name, value in self.case.variables.items()}
        with tempfile.NamedTemporaryFile("ab") as stdout, tempfile.NamedTemporaryFile("ab") as stderr:
            process = subprocess.Popen(
                command,
                cwd=self.here,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                user=user,
                group=user,
                extra_groups=[] if user else None,
            )
            try:
                yield Started(process, [Path(stdout.name), Path(stderr.name)])
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def run(self, watcher: list[str]) -> Outcome:
        case, answers = self.case, ""
        subprocess.run(["cp", "-a", self.prepared, self.here], check=True)
        try:
            with self.start([*self.words(case.around), *watcher, *self.words(case.command)], self.user) as host:
                if case.client:
                    answers = self.load() if wait_for_port(host.process, self.port) else "the server never listened"
                    host.process.send_signal(case.stop)
                return Outcome(*host.wait(), answers)
        finally:
            shutil.rmtree(self.here)

    def load(self) -> str:
        with self.start(["bash", "-euo", "pipefail", "-c", self.case.client]) as client:
            status, stdout, stderr = client.wait()
        return stdout if status == 0 else f"{stdout}{stderr}the client failed: {status}"


class Hosts:
    """Every user can read its folder, and the copy of tenure there, as they could an installed one."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.tenure = folder, folder / "tenure" / "bin" / "tenure"
        self.stage: Stage | None = None
        folder.chmod(0o755)
        for part in ("bin", "lib"):
            shutil.copytree(BUILD / part, folder / "tenure" / part, symlinks=True)

    def stage_for(self, case: Case) -> Stage:
        """A case's modes follow each other, and share its bare run."""
        if not self.stage or self.stage.case is not case:
            self.stage = None
            shutil.rmtree(self.folder / "stage", ignore_errors=True)
            self.stage = Stage(case, self.folder / "stage")
        return self.stage

    def check(self, case: Case, mode: str) -> None:
        if case.needs_root and os.geteuid() != 0:
            pytest.skip(f"{case.name} needs root")
        stage = self.stage_for(case)
        bare = stage.bare
        works = bare.status == case.status and re.search(case.prints, bare.stdout + bare.answers + bare.stderr)
        assert works and "the client failed" not in bare.answers, f"the case fails without tenure: {bare}"

        if case.private_folder:
            (stage.folder / "private").mkdir(0o700, exist_ok=True)
        recording = stage.folder / ("private" if case.private_folder else "") / mode
        watched = stage.run([str(self.tenure), "run", "-o", str(recording), *MODES[mode], "--"])
        if mode == "plain" and any(recording.glob("*.tenure")):
            VERDICTS["servers" if case.client else "batch jobs"][report(recording)["verdict"]].append(case.name)
        faults = differences(case, bare, watched) or gaps(case, recording, watched.stderr)
        if faults:
            pytest.fail("\n".join([*faults, "Standard error under tenure:", watched.stderr]), pytrace=False)


def differences(case: Case, bare: Outcome, watched: Outcome) -> list[str]:
    def compared(errors: str) -> str:
        return "\n".join(re.findall(case.errors, errors)) if case.errors else errors

    own_errors = MESSAGE.sub("", REPORT.sub("", watched.stderr))
    pairs = {
        "status": (bare.status, watched.status),
        "output": (bare.stdout, watched.stdout),
        "client's output": (bare.answers, watched.answers),
        "standard error": (compared(bare.stderr), compared(own_errors)),
    }
    return [
        f"The {what} differs: {after!r:.1000} instead of {before!r:.1000}"
        for what, (before, after) in pairs.items()
        if before != after
    ]


def gaps(case: Case, recording: Path, stderr: str) -> list[str]:
    """Many programs leave by `_exit` or a signal, which no recording shows. Theirs must go beyond its first sample."""
    result = report(recording) if any(recording.glob("*.tenure")) else {"processes": [], "notices": []}
    notices = [*result["notices"], *(notice for process in result["processes"] for notice in process["notices"])]
    said = " ".join(text for text in [*MESSAGE.findall(stderr), *notices] if STEPPED_ASIDE.search(text))

    def is_whole(process: Any) -> bool:
        abandoned = re.search(rf"process {process['pid']}\b", said)
        return process["exited"] or (process["seconds"] >= 0.1 and not abandoned and not case.to_the_end)

    pattern = case.recorded or re.escape(case.program)
    recorded = {
        process["pid"]
        for process in result["processes"]
        if re.search(pattern, " ".join(process["command"])) and process["peak_resident_bytes"] > 0 and is_whole(process)
    }
    if len(recorded) >= case.processes or (said and case.may_step_aside):
        return []
    found = [(one["command"], one["seconds"], one["exited"]) for one in result["processes"]]
    excuse = "though nothing keeps tenure from it" if said else "and tenure does not say so"
    return [f"Only {len(recorded)} of {case.processes} processes like '{pattern}' are recorded, {excuse}: {found}"]
