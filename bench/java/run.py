"""Allocating and closing 4 KiB in Java, against ByteBuffer.allocateDirect and DJL. Arguments go to JMH."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from djl_support import DJL_JARS, djl_environment
from support import BUILD, CACHE
from watching import compile_java

PEERS = {"direct": "ByteBuffer.allocateDirect", "manager": "NDManager.create (PyTorch)"}
SITE_TARGET_NANOSECONDS = 5000


def measure(folder: Path) -> dict[tuple[str, bool], float]:
    """The median time of each benchmark, by its name and whether sites were on."""
    jars = f"{BUILD}/java/tenure.jar:{DJL_JARS}:{CACHE}/jars/jmh/*"
    class_path = compile_java(folder, Path(__file__).with_name("Allocation.java"), jars=jars)
    options = "-bm avgt -tu ns -f 1 -wi 4 -w 500ms -i 7 -r 400ms -foe true -v SILENT -rf json -rff"
    # Direct memory is limited to the heap's size. Without a limit, the peer would take gigabytes between collections.
    command = ["java", "-Xmx256m", "-cp", class_path, "org.openjdk.jmh.Main", *options.split()]
    subprocess.run([*command, folder / "results.json", *sys.argv[1:]], env=djl_environment(), check=True)
    times = {}
    for row in json.loads((folder / "results.json").read_text()):
        key = row["benchmark"].rpartition(".")[2], row.get("params", {}).get("sites") == "true"
        times[key] = row["primaryMetric"]["scorePercentiles"]["50.0"]
    return times


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        times = measure(Path(folder))
    verdicts = []

    def show(line: str, met: bool | None) -> None:
        verdicts.append(met)
        print(line + ("" if met is None else f": {'met' if met else 'MISSED'}"))

    for (name, sites), ours in times.items():
        for peer, title in PEERS.items():
            if name not in PEERS and (theirs := times.get((peer, False))):
                label = f"{name}, sites {'on' if sites else 'off'} / {title}"
                line = f"{label:50} {ours:6.0f} / {theirs:5.0f} ns = {ours / theirs:4.2f}x"
                show(*((f"{line}  target under 1x", ours < theirs) if name == "scoped" else (line, None)))
    if ("scoped", True) in times and ("scoped", False) in times:
        cost = times["scoped", True] - times["scoped", False]
        show(f"a site costs {cost:.0f} ns  target under {SITE_TARGET_NANOSECONDS}", cost < SITE_TARGET_NANOSECONDS)
    return int(False in verdicts)


if __name__ == "__main__":
    sys.exit(main())
