"""A healthy service, in Java and in Python, for a long time: tenure must stay the same size, and find no leak."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from onnx_models import write_models
from support import BUILD, MIB, MINILM, TENURE, report
from watching import compile_java

HERE = Path(__file__).parent
ALLOWED_GROWTH = MIB / 2


class Service:
    def __init__(self, name: str, folder: Path, options: list[str], command: list[object]) -> None:
        self.name, self.recording, self.counter = name, folder / name, folder / f"{name}.bytes"
        self.counter.write_bytes(bytes(8))
        self.own_bytes: list[int] = []
        counted = f'OWN_MEMORY="$0" LD_PRELOAD="{BUILD}/bench/libown_memory.so:$LD_PRELOAD" exec "$@"'
        words = [TENURE, "run", "-o", self.recording, *options, "--", "sh", "-c", counted, self.counter, *command]
        with (folder / f"{name}.txt").open("w") as log:
            self.process = subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, stderr=log, text=True)

    def sample(self) -> None:
        self.own_bytes.append(int.from_bytes(self.counter.read_bytes(), "little", signed=True))

    def judge(self) -> bool:
        work = self.process.communicate()[0].strip()
        length = len(self.own_bytes) // 4
        quarters = [statistics.median(self.own_bytes[at * length : (at + 1) * length]) for at in range(4)]
        verdict = report(self.recording)["verdict"]
        stored = sum(file.stat().st_size for file in self.recording.iterdir())
        flat = quarters[1] > 0 and quarters[3] - quarters[1] <= ALLOWED_GROWTH
        met = flat and self.process.returncode == 0 and verdict in ("steady", "retained")
        print(f"{self.name}: {work}; verdict {verdict}; recording {stored / MIB:.1f} MiB")
        print("  tenure's heap by quarter:", ", ".join(f"{size / MIB:.2f}" for size in quarters), "MiB")
        print(f"  target: no leak, and at most 0.5 MiB from the second to the last: {'met' if met else 'MISSED'}")
        return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=1200)
    parser.add_argument("--keep", type=Path, help="a new folder for the recordings")
    parser.add_argument("options", nargs="*", help="after --: options for tenure run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        write_models(folder)
        work = [arguments.seconds, MINILM / "model.onnx", folder / "scale.onnx", folder / "split.onnx"]
        java = ["java", "-cp", compile_java(folder, HERE / "Soak.java"), "Soak", *work]
        services = [
            Service("Java", folder, arguments.options, java),
            Service("Python", folder, arguments.options, [sys.executable, HERE / "soak.py", *work]),
        ]
        while all(service.process.poll() is None for service in services):
            for service in services:
                service.sample()
            time.sleep(1)
        sys.exit(not all([service.judge() for service in services]))


if __name__ == "__main__":
    main()
