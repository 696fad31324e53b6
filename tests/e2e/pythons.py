"""The builds of Python whose frames tenure reads. A "t" marks a free-threaded one."""

import sys
from pathlib import Path

from support import CACHE

VERSIONS = ["310", "311", "312", "313", "313t", "314", "314t"]


def prefix_of(version: str) -> Path:
    if version == f"3{sys.version_info.minor}":
        return Path(sys.base_prefix)
    return CACHE / "conda" / ("torch" if version == "311" else f"python{version}")


def python_of(version: str) -> Path:
    return prefix_of(version) / "bin" / f"python3.{version[1:3]}"
