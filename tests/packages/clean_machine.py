"""A minimal Debian in a folder: no compiler, no libdw, and no sight of the checkout."""

import os
import platform
import re
import shutil
import ssl
import subprocess
from pathlib import Path

from support import BUILD, CACHE

PACKAGES = BUILD / "packages"
# The way to the registries, and the locale, which is part of the compiler cache's keys.
INHERITED = r"(?i)_proxy$|_index_url$|^LANG$|^LC_"


def base_system() -> Path:
    """This machine's release, installed once."""
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    folder = CACHE / "systems" / release
    if not folder.exists():
        unfinished = folder.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        subprocess.run(["debootstrap", "--variant=minbase", "--include=python3-venv", release, unfinished], check=True)
        shutil.rmtree(unfinished / "var/cache/apt")
        unfinished.rename(folder)
    return folder


class Machine:
    """It has the packages in /packages, and `shared` folders of this machine. What it installs is lost."""

    def __init__(self, folder: Path, shared: dict[str, Path]) -> None:
        subprocess.run(["cp", "-a", base_system(), folder], check=True)
        self.folder = folder
        # Enough to reach the registries as this machine does.
        network = {name: Path(name) for name in ("/etc/hosts", "/etc/resolv.conf")}
        network["/opt/certificates"] = Path(ssl.get_default_verify_paths().cafile)
        self.shared = {"/packages": PACKAGES, **network, **shared}

    def run(self, script: str) -> str:
        mounts = [word for inside, outside in self.shared.items() for word in ("--ro-bind", outside, inside)]
        mounts += ["--bind", CACHE / "ccache", "/opt/ccache", "--proc", "/proc", "--dev", "/dev"]
        environment = {
            **{name: value for name, value in os.environ.items() if re.search(INHERITED, name)},
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": "/root",
            "DEBIAN_FRONTEND": "noninteractive",
            "PIP_CERT": "/opt/certificates",
        }
        command = ["bwrap", "--bind", self.folder, "/", *mounts, "--chdir", "/root", "bash", "-ec", script]
        result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=3000)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout
