"""What the tests of the views share."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from support import ROOT, TENURE

EXAMPLE = ROOT / "examples" / "monitor"
# The distribution's Go has pprof built; a newer one would first compile it.
ENVIRONMENT = {**os.environ, "PATH": f"{TENURE.parent}:/usr/bin:{os.environ['PATH']}", "GOROOT": ""}


def eventually(question: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not question():
        assert time.monotonic() < deadline
        time.sleep(0.25)


@contextmanager
def running(*command: object, **options: object) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen([str(word) for word in command], text=True, **options) as process:  # type: ignore[call-overload]
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def served(recording: Path, *options: str) -> Iterator[str]:
    """Yields HOST:PORT."""
    with running(TENURE, "serve", recording, "--port", 0, *options, stdout=subprocess.PIPE) as server:
        assert server.stdout
        yield server.stdout.readline().removeprefix("http://").removesuffix("/\n")


def run_examples(page: str, folder: Path, addresses: dict[str, str] | None = None) -> int:
    """Runs the commands of a page's console blocks. Each must print the lines below it, but for numbers and "..."."""

    def masked(text: str) -> str:
        return re.sub(r"[ \d.,▁-█]+([KMG]i?B|B\b)?", " ", text).strip()

    blocks = "".join(re.findall(r"```console\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S))
    examples = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", blocks, re.M)
    for command, shown in examples:
        for documented, actual in (addresses or {}).items():
            command = command.replace(documented, actual)
        result = subprocess.run(command, shell=True, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
        assert result.returncode == 0, (command, result.stderr)
        printed = iter(masked(line) for line in result.stdout.splitlines())
        for line in filter(None, map(masked, shown.splitlines())):
            assert line in printed, (command, line, result.stdout)
    return len(examples)
