"""What a walk of the heap costs, beside a heap dump; and whether many walks do harm."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import dotnet_support
from made_recordings import field, varint
from support import MIB, TENURE, report, tenure
from watching import compile_java

HERE = Path(__file__).parent
SECONDS_PER_MILLION = {"java": 0.25, "dotnet": 0.25, "python": 0.5}


@dataclass
class Service:
    runtime: str
    process: "subprocess.Popen[str]"
    pid: int
    recording: Path

    def figure(self, name: str) -> int:
        return int(re.findall(rf"{name}:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) * 1024

    def dump_seconds(self) -> float:
        if self.runtime == "python":
            assert self.process.stdin and self.process.stdout
            print(file=self.process.stdin, flush=True)
            return float(self.process.stdout.readline())
        file = self.recording / "dump"
        createdump = next(dotnet_support.host(dotnet_support.NEWEST).parent.glob("shared/*/*/createdump"))
        words = (
            ["jcmd", self.pid, "GC.heap_dump", file]
            if self.runtime == "java"
            else [createdump, "-h", "-f", file, self.pid]
        )
        began = time.monotonic()
        output = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=True).stdout
        file.unlink()
        return float((re.findall(r"in ([\d.]+) secs", output) or [time.monotonic() - began])[0])


@contextmanager
def service(runtime: str, objects: int, *options: str) -> Iterator[Service]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if runtime == "java":
            command = ["java", "-Xmx1g", "-Xmn8m", "-cp", compile_java(folder, HERE / "Heap.java"), "Heap"]
        elif runtime == "dotnet":
            command = dotnet_support.command(dotnet_support.build(HERE / "Heap.csproj"), runtime=dotnet_support.NEWEST)
        else:
            command = [sys.executable, str(HERE / "heap.py")]
        watch = [str(TENURE), "run", "--quiet", "--holders", "never", *options, "-o", f"{folder}/recording", "--"]
        with subprocess.Popen(
            [*watch, *command, str(objects)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process:
            assert process.stdout
            pid = int(process.stdout.readline())
            time.sleep(2)
            yield Service(runtime, process, pid, folder / "recording")
        assert process.returncode == 0


def judged(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def measure(runtime: str, objects: int) -> None:
    with service(runtime, objects) as one:
        before = one.figure("VmRSS")
        Path(f"/proc/{one.pid}/clear_refs").write_text("5")  # resets the peak
        answers = [json.loads(tenure("why", one.pid, "--format", "json", timeout=200).stdout) for _ in range(3)]
        extra, (process,) = one.figure("VmHWM") - before, answers[-1]["processes"]
        paths = json.dumps([site["holders"] for site in answers[-1]["findings"] + process["census"]])
        longest, total = (
            statistics.median(walk[f"{which}_pause_seconds"] for walk in process["walks"])
            for which in ("longest", "total")
        )
        heap, allowed = process["parts"]["managed_heap"], SECONDS_PER_MILLION[runtime] * objects / 1e6
        print(
            f"{runtime:7}{objects:>11,} objects: longest pause {longest:.2f} s ({judged(longest <= allowed)}),",
            f"in all {total:.2f} s; {extra / MIB:.1f} MiB more for a heap of {heap / MIB:.0f}",
            f"({judged(extra < heap / 10)}); holder {judged('sessions' in paths.lower())};",
            f"dump {one.dump_seconds():.2f} s",
            flush=True,
        )


def repeat(runtime: str, walks: int) -> None:
    """It writes the requests itself, for all series, since `tenure why` would spend most of the time on its report."""
    with service(runtime, 20_000, "--interval", "20ms") as one:
        (file,) = one.recording.glob("*.tenure")
        sizes, threads = [], []
        for ticket in range(1 << 50, (1 << 50) + walks):
            start, deadline = max(0, file.stat().st_size - 100), time.monotonic() + 30
            file.with_suffix(".draft").write_bytes(field(1, ticket) + field(8, b"".join(map(varint, range(200)))))
            file.with_suffix(".draft").rename(f"{file}.ask")
            while field(1, ticket) not in file.read_bytes()[start:]:
                assert time.monotonic() < deadline, "a walk did not end"
                time.sleep(0.02)
            sizes.append(one.figure("VmRSS") / MIB)
            threads.append(one.figure("Threads") // 1024)
        paths = json.dumps([site["holders"] for site in report(one.recording)["processes"][0]["census"]])
        tenth = walks // 10
        levels = ", ".join(f"{statistics.median(sizes[at : at + tenth]):.1f}" for at in range(0, walks, 3 * tenth))
        print(
            f"{runtime:7}{walks:,} walks: resident {levels} MiB; {threads[tenth]} then {threads[-1]} threads;",
            f"holder {'named' if 'sessions' in paths.lower() else 'MISSED'}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SECONDS_PER_MILLION, nargs="+", default=list(SECONDS_PER_MILLION))
    parser.add_argument("--walks", type=int, help="make this many in each runtime, instead of measuring one")
    options = parser.parse_args()
    for runtime in options.only:
        if options.walks:
            repeat(runtime, options.walks)
            continue
        for objects in (1_000_000, 10_000_000):
            measure(runtime, objects)


if __name__ == "__main__":
    main()
