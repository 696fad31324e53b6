"""Builds and starts .NET programs, offline and with no build server left behind."""

import fcntl
import hashlib
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from support import BUILD, CACHE, ROOT

BINDING = ROOT / "bindings" / "dotnet"
OUTPUT = BUILD / "dotnet"
OLDEST, NEWEST = 6, 8
PREFIXES = {OLDEST: CACHE / "conda" / "dotnet6", NEWEST: CACHE / "conda" / "dotnet"}


def host(version: int) -> Path:
    return PREFIXES[version] / "lib" / "dotnet" / "dotnet"


def sdk(*arguments: object, version: int = OLDEST, variables: Mapping[str, str] | None = None) -> None:
    """Runs `dotnet build`, `dotnet pack` or the like."""
    quiet = ["-nodeReuse:false", "-maxCpuCount:1", "-p:UseSharedCompilation=false", "-verbosity:quiet"]
    cli(*arguments, *quiet, version=version, variables=variables)


def cli(*arguments: object, version: int = OLDEST, variables: Mapping[str, str] | None = None) -> None:
    switches = [
        "CLI_TELEMETRY_OPTOUT",
        "NOLOGO",
        "SYSTEM_GLOBALIZATION_INVARIANT",
        "CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE",
    ]
    environment = {
        **os.environ,
        **{f"DOTNET_{switch}": "true" for switch in switches},
        "DOTNET_CLI_HOME": str(OUTPUT / "home"),
        "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
        "DOTNET_ADD_GLOBAL_TOOLS_TO_PATH": "false",
        "DOTNET_LTTNG": "0",
        **(variables or {}),
    }
    command = [str(word) for word in (host(version), *arguments)]
    result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=600)
    if result.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{result.stdout}{result.stderr}")


def fingerprint(project: Path) -> str:
    digest = hashlib.sha256()
    inputs = [*project.parent.rglob("*"), *BINDING.glob("*"), *BINDING.glob("Tenure/**/*"), *BUILD.glob("lib/*.so.1")]
    for path in sorted(path for path in inputs if path.is_file() and path.suffix != ".pyc"):
        digest.update(f"{path} {path.stat().st_mtime_ns}\n".encode())
    return digest.hexdigest()


def build(project: Path, version: int = OLDEST) -> Path:
    """Builds NAME.csproj, if it changed, with the settings and analyzers of the binding. Returns NAME.dll."""
    folder = OUTPUT / f"net{version}.0" / project.stem
    assembly, stamp = folder / "bin" / f"{project.stem}.dll", folder / "stamp"
    folder.mkdir(parents=True, exist_ok=True)
    # Tests run in parallel, and their projects share the library's output.
    with (OUTPUT / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        wanted = fingerprint(project)
        if not (assembly.exists() and stamp.exists() and stamp.read_text() == wanted):
            sdk("build", project, f"-p:DirectoryBuildPropsPath={BINDING / 'Directory.Build.props'}", version=version)
            stamp.write_text(wanted)
    return assembly


def command(assembly: Path, *arguments: object, runtime: int = OLDEST) -> list[str]:
    """It needs no variables, so it can follow `tenure run --`."""
    return [str(word) for word in (host(runtime), "exec", "--roll-forward", "Major", assembly, *arguments)]


def run(
    assembly: Path, *arguments: object, runtime: int = OLDEST, variables: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    words = command(assembly, *arguments, runtime=runtime)
    return subprocess.run(words, capture_output=True, text=True, timeout=240, env={**os.environ, **(variables or {})})
