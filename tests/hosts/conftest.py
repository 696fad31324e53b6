import os
import tempfile
from pathlib import Path

import pytest
from hosting import VERDICTS, Hosts


@pytest.fixture(scope="session")
def hosts():
    # pytest's own folders are private, and some programs here change their user.
    mask = os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="tenure-hosts-") as folder:
        yield Hosts(Path(folder))
    os.umask(mask)


def pytest_terminal_summary(terminalreporter):
    for sort, by_verdict in VERDICTS.items():
        for verdict, names in sorted(by_verdict.items()):
            accused = f" ({', '.join(names)})" if verdict in ("leak", "growing") else ""
            terminalreporter.write_line(f"{sort}: {len(names)} {verdict}{accused}")
