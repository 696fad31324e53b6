"""A minimal system in a folder: no compiler, no libdw, and no sight of the checkout."""

import os
import platform
import re
import shutil
import ssl
import subprocess
from pathlib import Path

from support import BUILD, CACHE, ROOT

PACKAGES = BUILD / "packages"
# The way to the registries, and the locale, which is part of the compiler cache's keys.
INHERITED = r"(?i)_proxy$|_index_url$|^LANG$|^LC_"
DEBIAN, OLDEST, ARM_DEBIAN, ARM_OLDEST = "debian", "glibc-2.28", "arm-debian", "arm-glibc-2.28"


def debian() -> Path:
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


def install_oldest(folder: Path, processor: str) -> None:
    """AlmaLinux 8's own glibc, as conda-forge packs it, with libgcc and a static BusyBox. There is no other library."""
    tools = CACHE / "conda" / f"portable-{processor}"
    shutil.copytree(tools / f"{processor}-conda-linux-gnu/sysroot/lib64", folder / "lib64", symlinks=True)
    shutil.copy(next(tools.glob("lib/gcc/*/*/libgcc_s.so.1")), folder / "lib64")
    (folder / "lib").symlink_to("lib64")
    for name in ("bin", "etc", "root", "tmp", "usr/bin", "opt"):
        (folder / name).mkdir(parents=True)
    shutil.copy(tools / f"{processor}-conda-linux-gnu/sysroot/sbin/ldconfig", folder / "usr/bin")  # CMake asks it
    (folder / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    busybox = shutil.copy(CACHE / "unpacked/packages/bin/busybox", folder / "bin")
    for name in subprocess.check_output([busybox, "--list"], text=True).split():
        if name != "busybox":
            (folder / ("usr/bin" if name == "env" else "bin") / name).symlink_to("/bin/busybox")


class Machine:
    """It has the packages in /packages, and `shared` folders of this machine. What it installs is lost."""

    def __init__(self, folder: Path, system: str, shared: dict[str, Path]) -> None:
        self.folder, self.system = folder, system
        self.processor = "aarch64" if system in (ARM_DEBIAN, ARM_OLDEST) else "x86_64"
        if system in (OLDEST, ARM_OLDEST):
            install_oldest(folder, self.processor)
        else:
            subprocess.run(
                ["cp", "-a", debian() if system == DEBIAN else CACHE / "debian/arm-aarch64", folder], check=True
            )
        # Enough to reach the registries as this machine does.
        network = {name: Path(name) for name in ("/etc/hosts", "/etc/resolv.conf")}
        network["/opt/certificates"] = Path(ssl.get_default_verify_paths().cafile)
        # What conda installs knows its own place.
        self.shared = {"/packages": PACKAGES, str(CACHE / "conda"): CACHE / "conda", **network, **shared}

    def run(self, script: str) -> str:
        mounts = [word for inside, outside in self.shared.items() for word in ("--ro-bind", outside, inside)]
        mounts += ["--bind", CACHE / "ccache", "/opt/ccache", "--proc", "/proc", "--dev", "/dev"]
        mounts += ["--ro-bind", "/sys", "/sys"]
        environment = {
            **{name: value for name, value in os.environ.items() if re.search(INHERITED, name)},
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": "/root",
            "DEBIAN_FRONTEND": "noninteractive",
            "PIP_CERT": "/opt/certificates",
        }
        command = ["bwrap", "--bind", self.folder, "/", *mounts, "--chdir", "/root", "/bin/sh", "-ec", script]
        if self.processor == "aarch64":
            command = ["env", f"TENURE_CACHE={CACHE}", ROOT / "scripts/emulated.sh", *command]
        result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=3000)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout
