import os
import tempfile
from pathlib import Path

import pytest
from hosting import Hosts


@pytest.fixture(scope="session")
def hosts():
    # pytest's own folders are private, and some programs here change their user.
    mask = os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="tenure-hosts-") as folder:
        yield Hosts(Path(folder))
    os.umask(mask)
