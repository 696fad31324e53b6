"""The CPU time of `./dev run` in a clean checkout, with an empty compiler cache: HEAD beside an earlier commit."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from support import CACHE, ROOT

FIRST_RELEASE = "d3d930a"
TARGET = 0.6
DOWNLOADS = ("jars", "models")


def git(*arguments: object) -> str:
    return subprocess.check_output(["git", "-C", ROOT, *map(str, arguments)], text=True).strip()


def start(commit: str, folder: Path) -> subprocess.Popen[bytes]:
    checkout, cache = folder / "checkout", folder / "cache"
    git("clone", "--quiet", "--shared", "--no-checkout", ROOT, checkout)
    git("-C", checkout, "checkout", "--quiet", "--detach", commit)
    cache.mkdir()
    for name in DOWNLOADS:
        (cache / name).symlink_to(CACHE / name)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("CCACHE_")}
    environment |= {"TENURE_CACHE": str(cache), "CMAKE_BUILD_PARALLEL_LEVEL": "1"}
    with (folder / "log").open("wb") as log:
        return subprocess.Popen(["./dev", "run"], cwd=checkout, env=environment, stdout=log, stderr=log)


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_utime + usage.ru_stime


def compare(earlier: str, scratch: Path) -> bool:
    commits = [git("rev-parse", "--short", "--verify", f"{name}^{{commit}}") for name in (earlier, "HEAD")]
    folders = [scratch / "earlier", scratch / "head"]
    print("Both run at once, with one compiler each. They share the installed packages, the jar and the model,")
    print("so downloads are not counted. Nor are changes that are not committed.", flush=True)
    processes = [start(commit, folder) for commit, folder in zip(commits, folders, strict=True)]
    seconds = [cpu_seconds(process) for process in processes]
    for commit, folder, process, spent in zip(commits, folders, processes, seconds, strict=True):
        log = (folder / "log").read_text(errors="replace")
        if process.returncode or "Verdict: leak" not in log:
            sys.exit(f"./dev run did not find the example's leak at {commit}:\n{log[-4000:]}")
        print(f"./dev run at {commit:12} {spent:6.1f} s CPU")
    ratio = seconds[1] / seconds[0]
    print(f"HEAD / {earlier:18} {ratio:6.2f}x  target {TARGET}x: {'met' if ratio <= TARGET else 'MISSED'}")
    return ratio <= TARGET


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default=FIRST_RELEASE, help="the default is the first release")
    commit = parser.parse_args().commit
    try:
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(0 if compare(commit, Path(scratch)) else 1)
    except subprocess.CalledProcessError:
        parser.error(f"git could not check out {commit}; a shallow clone may lack it")
