"""Runs the bundle's checks on the first GPU, and writes their results to one file. Usage: checks.py [TRACE]"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TENURE = HERE / "bin" / "tenure"
RESULTS = Path("tenure-gpu-results.txt")
MIB = 1 << 20
CANNOT_RUN = 3
# The whole run ends within 8 minutes, and no check may take the time of all the rest.
DEADLINE = time.monotonic() + 450
LONGEST_CHECK = 100


class Failed(Exception):
    pass


class NotRun(Exception):
    pass


def time_left() -> float:
    if (left := min(DEADLINE - time.monotonic(), LONGEST_CHECK)) <= 0:
        raise Failed("the time was up")
    return left


def output_of(*command: object, **variables: str) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, timeout=time_left(), env={**os.environ, **variables})
    if result.returncode:
        raise (NotRun if result.returncode == CANNOT_RUN else Failed)(result.stdout + result.stderr[-3000:])
    return result.stdout


def bytes_in(listing: str, pid: int) -> int | None:
    """Of a process, in nvidia-smi's rows of an id and MiB. In a container, it shows other ids or none."""
    rows = [[cell.strip() for cell in line.split(",")] for line in listing.splitlines()]
    sizes = [int(row[1]) * MIB for row in rows if row[0] == str(pid) and row[1].isdigit()]
    return sum(sizes) if sizes else None


def ask_nvidia_smi(question: str) -> str:
    return output_of("nvidia-smi", question, "--format=csv,noheader,nounits")


class Watched:
    """A program under `tenure run`, which stops at each of its steps until it is asked for the next."""

    def __init__(self, process: subprocess.Popen[bytes], recording: Path) -> None:
        self.process, self.recording = process, recording
        self.is_waiting = False
        self.is_listed: bool | None = None

    def reach(self, step: str) -> list[int]:
        assert self.process.stdin and self.process.stdout
        if self.is_waiting:
            self.process.stdin.write(b"\n")
        if not select.select([self.process.stdout], [], [], time_left())[0]:
            raise Failed(f"it did not reach '{step}' in time")
        line = self.process.stdout.readline().decode()
        if not line.startswith(step):
            raise (NotRun if self.process.wait(time_left()) == CANNOT_RUN else Failed)(line)
        self.is_waiting = True
        return [int(word) for word in line.split()[1:]]

    def report(self) -> Any:
        return json.loads(output_of(TENURE, "report", self.recording, "--format", "json"))

    def counted(self, expected: int) -> int:
        """The driver's blocks on the device, once the recording has caught up."""
        for _ in range(25):
            time.sleep(0.2)
            objects = self.report()["processes"][0]["objects"]
            found = sum(one["live_bytes"] for one in objects if one["space"] == "cuda:0" and one["type"][:2] == "cu")
            if found == expected:
                return int(found)
        raise Failed(f"tenure counted {found} bytes, not {expected}")

    def truth(self) -> int | None:
        """nvidia-smi's figure for the process, or failing that for all GPUs. None without nvidia-smi."""
        if not shutil.which("nvidia-smi"):
            return None
        own = bytes_in(ask_nvidia_smi("--query-compute-apps=pid,used_memory"), self.report()["processes"][0]["pid"])
        if self.is_listed is None:
            self.is_listed = own is not None
        if self.is_listed:
            return own or 0
        sizes = ask_nvidia_smi("--query-gpu=memory.used").split()
        return sum(int(size) * MIB for size in sizes) if all(size.isdigit() for size in sizes) else None

    def finish(self) -> Any:
        self.process.communicate(b"\n", timeout=time_left())
        if self.process.returncode:
            raise Failed(f"it exited with {self.process.returncode}")
        return self.report()


@contextlib.contextmanager
def watching(script: str, *arguments: str, options: tuple[str, ...] = ()) -> Iterator[Watched]:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as errors:
        recording = Path(folder, "recording")
        command = [str(TENURE), "run", "-o", str(recording), *options, "--", sys.executable, str(HERE / script)]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
        process = subprocess.Popen([*command, *arguments], bufsize=0, start_new_session=True, **pipes)
        try:
            yield Watched(process, recording)
        except Failed as failure:
            errors.seek(0)
            raise Failed(f"{failure}\n{errors.read().decode(errors='replace')[-3000:]}") from None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def compare(what: str, ours: int, before: int | None, after: int | None, at_least: bool = False) -> str:
    if before is None or after is None:
        return f"{what}: tenure {ours / MIB:.0f} MiB; not compared, since nvidia-smi gives no figure"
    line = f"{what}: tenure {ours / MIB:.0f} MiB, nvidia-smi {(after - before) / MIB:.0f} MiB"
    if after - before < ours - 8 * MIB or (after - before > ours + 8 * MIB and not at_least):
        raise Failed(line)
    return line


def only_leak(report: Any, kind: str, size: int) -> str:
    leaks = [one for one in report["findings"] if one["kind"] == "leak" and one["space"] == "cuda:0"]
    if [(one["type"], one["live_bytes"]) for one in leaks] != [(kind, size)] or not leaks[0]["site"]:
        raise Failed(f"{size} bytes of {kind} had leaked, and the findings are {report['findings']}")
    return f"leak of {size // MIB} MiB of {kind}, at line {leaks[0]['site']['line']}"


def check_leak(library: str) -> str:
    with watching("on_cuda.py", library, "leak") as program:
        program.reach("started")
        before = program.truth()
        program.reach("leaked")
        after = program.truth()
        return only_leak(program.finish(), "cuMemAlloc", 256 * MIB) + "\n" + compare("leaked", 256 * MIB, before, after)


def check_unload(library: str) -> str:
    with watching("on_cuda.py", library, "unload", options=("--interval", "50ms")) as program:
        program.reach("started")
        empty = program.truth()
        program.reach("loaded")
        lines = [compare("loaded", program.counted(256 * MIB), empty, program.truth())]
        program.reach("freed")
        lines.append(compare("left after freeing", program.counted(64 * MIB), empty, last := program.truth()))
        program.reach("reset")
        # The context goes too.
        lines.append(compare("given back by a reset", 64 * MIB - program.counted(0), program.truth(), last, True))
        program.finish()
        return "\n".join(lines)


def check_budget(library: str) -> str:
    with watching("on_cuda.py", library, "budget", options=("--budget", "cuda:0=256M")) as program:
        told = program.reach("started"), program.reach("filled")
        if told != ([256 * MIB, 256 * MIB], [0, 256 * MIB]):
            raise Failed(f"it was told of these free and total bytes: {told}")
        program.finish()
        return "it was told of 256 MiB, and got them"


def through(library: str, check: Callable[[str], str]) -> str:
    """A runtime may be too new for the driver. If it starts only without tenure, that is a failure."""
    output_of(sys.executable, HERE / "on_cuda.py", library, "start")
    try:
        return check(library)
    except NotRun as reason:
        raise Failed(f"under tenure, {reason}") from None


def check_tensors() -> str:
    with watching("on_torch.py", "leak") as program:
        allocated, reserved = program.reach("kept")
        program.counted(reserved)
        return f"{only_leak(program.finish(), 'torch.Storage', allocated)}; its cache has {reserved // MIB} MiB in all"


def describe_machine() -> str:
    smi = ask_nvidia_smi("--query-gpu=name,driver_version,memory.total") if shutil.which("nvidia-smi") else ""
    return smi + output_of(TENURE, "doctor")


def all_checks() -> Iterator[tuple[str, Callable[[], str]]]:
    run = functools.partial
    yield "the machine", describe_machine
    for suite in ("gpu_test", "gpu_buffer_test"):
        # A suite that skips every test would pass.
        yield suite, run(output_of, HERE / suite, "--gtest_brief=1", TENURE_REQUIRE_GPU="1")
    for library in ["driver", *sorted(str(path) for path in HERE.glob("cudart/libcudart.so.*"))]:
        for check in (check_leak, check_unload, check_budget):
            yield f"{check.__name__[len('check_') :]} through {Path(library).name}", run(through, library, check)
    yield "allocation times", run(output_of, sys.executable, HERE / "run.py", *sys.argv[1:])
    yield "PyTorch's tensors", check_tensors
    for case in ("refusal", "convolution", "graph", "peers"):
        yield f"PyTorch on the pool: {case}", run(output_of, sys.executable, HERE / "on_torch.py", case)


def main() -> int:
    outcomes = []
    with RESULTS.open("w") as results:

        def say(text: str) -> None:
            for output in (sys.stdout, results):
                print(text, file=output, flush=True)

        for name, check in all_checks():
            try:
                outcome, text = "passed", check()
            except NotRun as reason:
                outcome, text = "not run", str(reason)
            except Exception as failure:  # whatever goes wrong, the other checks still have something to say
                outcome, text = "FAILED", str(failure) or repr(failure)
            outcomes.append(outcome)
            say("\n    ".join([f"{outcome}: {name}", *text.strip().splitlines()]))
        say(", ".join(f"{outcomes.count(outcome)} {outcome}" for outcome in ("passed", "not run", "FAILED")))
    return int("FAILED" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
