"""Runs faulty services and their healthy twins under `tenure run`, and scores the reports against the truth."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from pairs import HERE, MODELS, Pair, all_pairs, build, call, command, environment
from score import COLUMNS, culprit, read_truth, score
from stored import store
from support import CACHE, MIB, TENURE

TWINS = ("faulty", "healthy")
SECONDS_ALLOWED = 300
WATCHER = os.path.abspath(os.environ.get("TENURE_COMMAND") or TENURE)


def execute(pair: Pair, twin: str, words: list[str], log: Path) -> int:
    """Returns the peak resident bytes of the largest process, as the kernel counted them."""
    with log.open("w") as output:
        process = subprocess.Popen(
            words,
            cwd=pair.folder,
            env=environment(pair, twin),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            preexec_fn=os.setpgrp,
        )
    timer = threading.Timer(SECONDS_ALLOWED, os.killpg, (process.pid, signal.SIGKILL))
    timer.start()
    try:
        _, status, usage = os.wait4(process.pid, 0)
    except KeyboardInterrupt:
        os.killpg(process.pid, signal.SIGKILL)
        raise
    finally:
        timer.cancel()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(
            f"the {twin} twin ended with {process.returncode}:\n{log.read_text(errors='replace')[-3000:]}"
        )
    return usage.ru_maxrss * 1024


def watch(pair: Pair, twin: str, folder: Path) -> Any:
    recording = folder / f"{pair.name}.{twin}"
    shutil.rmtree(recording, ignore_errors=True)
    execute(pair, twin, [WATCHER, "run", "-o", str(recording), "--", *command(pair)], Path(f"{recording}.txt"))
    return json.loads(subprocess.check_output([WATCHER, "report", recording, "--format", "json"]))


def summary(report: Any, finding: Any) -> str:
    if not finding:
        return str(report["verdict"])
    site = finding["site"] or {}
    place = f"{Path(site['file']).name}:{site['line']}" if site.get("line") else site.get("function", "")[:40]
    return f"{finding['kind']}, {finding['live_bytes'] / MIB:.0f} MiB at {place or 'no site'}"


def row(name: str, cells: list[str], remark: str = "") -> None:
    print(f"{name:28}" + "".join(f"{cell:>9}" for cell in cells) + f"  {remark}".rstrip(), flush=True)


def judge(pair: Pair, folder: Path) -> dict[str, bool]:
    truth = read_truth(pair.source)
    faulty, healthy = (watch(pair, twin, folder) for twin in TWINS)
    marks = score(truth, faulty, healthy)
    remark = summary(faulty, culprit(truth, faulty) or next(iter(faulty["findings"]), None))
    if not marks["calm"]:
        remark += f"; healthy: {summary(healthy, next(iter(healthy['findings']), None))}"
    row(pair.name, [*("yes" if marks[column] else "-" for column in COLUMNS), str(len(faulty["findings"]))], remark)
    return marks


def weigh(pair: Pair, folder: Path) -> dict[str, bool]:
    """Shows the truth beside what the fault costs with nobody watching."""
    truth = read_truth(pair.source)
    faulty, healthy = (execute(pair, twin, command(pair), folder / f"{pair.name}.{twin}.bare.txt") for twin in TWINS)
    row(pair.name, [f"{size / MIB:.0f}" for size in (faulty, healthy, faulty - healthy, truth.least_bytes)])
    return {}


def totals(results: dict[Pair, dict[str, bool]]) -> None:
    groups = {pair.language: [m for p, m in results.items() if p.language == pair.language] for pair in results}
    print()
    for name, group in (groups | {"total": list(results.values())}).items():
        row(name, [f"{sum(marks.get(column, False) for marks in group)}/{len(group)}" for column in COLUMNS])


def choose(parser: argparse.ArgumentParser, names: list[str]) -> list[Pair]:
    words = {pair: {pair.name, pair.language, *(["quick"] if pair.quick else [])} for pair in all_pairs()}
    if unknown := set(names).difference(*words.values()):
        parser.error(f"there is no pair named '{min(unknown)}'; try one of: {' '.join(pair.name for pair in words)}")
    return [pair for pair in words if not names or words[pair] & set(names)]


def needs_of(pairs: list[Pair]) -> list[str]:
    return sorted({need for pair in pairs for need in pair.needs})


def write_models(pairs: list[Pair]) -> None:
    call(sys.executable, HERE / "models.py", MODELS)
    if "models/minilm" in needs_of(pairs):
        call(CACHE / "field/bin/python", HERE / "text_models.py", MODELS, CACHE / "models/minilm")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev field", description=__doc__)
    parser.epilog = "With TENURE_COMMAND set, that command is scored and nothing of tenure is built."
    parser.add_argument("names", nargs="*", metavar="NAME", help="a pair, a language, or `quick`; by default all pairs")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the recordings and the programs' output in DIR")
    parser.add_argument("--store", action="store_true", help="replace the recordings that `./dev test` replays")
    parser.add_argument("--bare", action="store_true", help="run without tenure, and print peak resident MiB")
    parser.add_argument("--needs", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()

    pairs = choose(parser, options.names)
    if options.needs:
        print(*needs_of(pairs))
        return 0

    write_models(pairs)
    row("", ["faulty", "healthy", "extra", "truth"] if options.bare else [*COLUMNS, "findings"])
    results, status = {}, 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for pair in pairs:
            try:
                build(pair)
                results[pair] = (weigh if options.bare else judge)(pair, folder)
                for twin in TWINS if options.store and not pair.quick else ():
                    store(folder / f"{pair.name}.{twin}")
            except (RuntimeError, subprocess.CalledProcessError) as error:
                row(pair.name, [], "did not run")
                print(error, file=sys.stderr)
                results[pair], status = {}, 1
    if not options.bare:
        totals(results)
    return status


if __name__ == "__main__":
    sys.exit(main())
