"""How soon an attach is in, how long it holds a service up, and whether many do harm."""

import argparse
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from onnx_models import write_models
from running import SOURCE_OF, Service, command_for, running
from support import TENURE


def attach(pid: int, folder: Path) -> float:
    """Returns the seconds until the first sample had come."""
    began = time.monotonic()
    words = [str(TENURE), "attach", str(pid), "-o", str(folder / "recording"), "--for", "0"]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as command:
        assert command.stderr
        said, seconds = command.stderr.readline(), time.monotonic() - began
        assert "attached" in said and command.wait() == 0, said
    shutil.rmtree(folder / "recording")
    return seconds


def gap(service: Service) -> float:
    time.sleep(0.02)
    return service.tally()[2] / 1000


def measure(runtime: str, count: int, folder: Path) -> None:
    with running([*command_for(runtime, folder), write_models(folder) / "scale.onnx", "steady"]) as service:
        pid = service.pid
        time.sleep(3)
        gap(service)
        times, gaps, sizes, threads = [], [], [], []
        began = time.monotonic()
        for _ in range(count):
            times.append(attach(pid, folder))
            gaps.append(gap(service))
            sizes.append(service.figure("VmRSS", pid) / 1024)
            threads.append(service.figure("Threads", pid))
        time.sleep(min(time.monotonic() - began, 30))
        bare = gap(service)
        served, failed, _ = service.tally()
    tenth = max(count // 10, 1)
    levels = ", ".join(f"{statistics.median(sizes[at : at + tenth]):.1f}" for at in range(0, count, 3 * tenth))
    print(
        f"{runtime:7}in after {times[0]:.2f} s, later {statistics.median(times):.2f} (at most {max(times):.2f});",
        f"longest gap {gaps[0]:.1f} ms, later {statistics.median(gaps):.1f} (at most {max(gaps):.1f}),",
        f"left alone {bare:.1f};",
        f"{failed} of {served:,} failed; resident {levels} MiB;",
        f"{max(threads[:tenth])} then {max(threads[-tenth:])} threads",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SOURCE_OF, nargs="+", default=list(SOURCE_OF))
    parser.add_argument("--attaches", type=int, default=1000)
    options = parser.parse_args()
    for runtime in options.only:
        with tempfile.TemporaryDirectory() as folder:
            measure(runtime, options.attaches, Path(folder))


if __name__ == "__main__":
    main()
