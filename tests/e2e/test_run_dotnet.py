"""C# lines for memory that comes from malloc and mmap."""

import os
import subprocess
import sys

import dotnet_support
import pytest
from support import ROOT, line_of
from watching import SOURCES, watch

FOLDER = SOURCES / "native_memory"
RUNTIMES = pytest.mark.parametrize("runtime", [dotnet_support.OLDEST, dotnet_support.NEWEST])


@pytest.fixture(scope="module")
def variables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blocks")
    subprocess.run(["cc", "-g", "-shared", "-fPIC", FOLDER / "blocks.c", "-o", folder / "libblocks.so"], check=True)
    return {**os.environ, "LD_LIBRARY_PATH": folder}


@RUNTIMES
def test_each_way_to_allocate_has_its_line(tmp_path, variables, runtime):
    program = dotnet_support.build(FOLDER / "NativeBlocks.csproj")
    watched = watch(tmp_path, *dotnet_support.command(program, runtime=runtime), env=variables)
    assert watched.status == 0, watched.stderr
    source = FOLDER / "Program.cs"
    stacks = [leak["stack"] for leak in watched.findings("leak")]
    lines = {frame["line"] for stack in stacks for frame in stack if frame.get("file") == str(source)}
    # "second caller" differs from the line above it only in a return address that no frame pointer leads to.
    for way in ("AllocHGlobal", "NativeMemory", "malloc", "mmap", "strdup", "second caller", "deep"):
        assert line_of(source, f"// {way}") in lines, f"{way}\n{watched.stderr}"
    assert line_of(source, "// suppressed") not in lines and "did not run" not in watched.stderr
    assert any(frame.get("function") == "blocks_reserve" for stack in stacks for frame in stack)


@RUNTIMES
def test_allocating_amid_collections_and_unloads(tmp_path, variables, runtime):
    program = dotnet_support.build(ROOT / "tests" / "stress" / "dotnet" / "Stress.csproj")
    seconds = int(os.environ.get("TENURE_STORM", "3"))
    command = dotnet_support.command(program, seconds, runtime=runtime)
    watched = watch(tmp_path, *command, env={**variables, "TENURE_SAMPLING_GAP": "1"}, timeout=seconds + 120)
    assert (watched.status, watched.report["notices"]) == (0, []), watched.stderr


def test_a_program_without_the_hook_is_told_so(tmp_path, variables):
    program = dotnet_support.command(dotnet_support.build(FOLDER / "NativeBlocks.csproj"))
    assert "did not run" in watch(tmp_path, "env", "-u", "DOTNET_STARTUP_HOOKS", *program, env=variables).stderr


def test_an_unknown_runtime_is_named_once(tmp_path):
    announce = "import ctypes\nfor _ in range(2): ctypes.CDLL(None).tenure_private_dotnet_preemptive(None, 99)"
    watched = watch(tmp_path, sys.executable, "-c", announce + "\nimport time; time.sleep(1)")
    assert watched.status == 0
    assert watched.stderr.count("does not know this build of .NET 99") == 1
