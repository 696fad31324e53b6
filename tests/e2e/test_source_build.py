"""What a build from source says where something is missing, and where ./dev cannot install it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import ROOT

NO_APT = ("apt-get", "dpkg-query")
COMPILERS = ("c++", "g++", "clang++")


def path_without(folder, *hidden):
    """A PATH with every program of the system but those."""
    folder.mkdir()
    for program in Path("/usr/bin").iterdir():
        if program.name not in hidden:
            (folder / program.name).symlink_to(program)
    return str(folder)


def attempt(*command, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "CXX"} | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def needs(result):
    (names,) = re.findall(r"still needs: (.*)\.", result.stderr)
    assert result.returncode != 0
    return names.split(", ")


def configure(folder, *options, **variables):
    return attempt(shutil.which("cmake"), "-GNinja", "-S", ROOT, "-B", folder / "build", *options, **variables)


def test_cmake_lists_every_missing_library_and_goes_on_once_they_are_there(tmp_path):
    packages = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}" for name in ("CLI11", "fmt")]
    result = configure(tmp_path, *(f"{name}=ON" for name in packages), PKG_CONFIG_LIBDIR=str(tmp_path))
    assert needs(result) == ["CLI11", "fmt", "libdw"]
    assert result.stderr.count("CMake Error") == 1
    assert "apt install libcli11-dev libfmt-dev libdw-dev\n" in result.stderr
    assert "dnf install cli11-devel fmt-devel elfutils-devel\n" in result.stderr
    assert "zypper install cli11-devel fmt-devel libdw-devel\n" in result.stderr
    assert "pacman -S cli11 fmt libelf\n" in result.stderr
    assert configure(tmp_path, *(f"{name}=OFF" for name in packages)).returncode == 0


def test_cmake_names_a_package_for_each_thing_that_it_checks():
    checked = re.findall(r"^ *tenure_check\((\S+)", (ROOT / "cmake/Dependencies.cmake").read_text(), re.MULTILINE)
    rows = [line.split() for line in (ROOT / "scripts/deps/distributions.txt").read_text().splitlines()]
    table = {row[0]: row for row in rows if row[0] != "#"}
    assert checked and set(checked) <= table.keys()
    for _, use, _, debian, _, _, _ in table.values():
        listed = (ROOT / f"scripts/deps/apt/{use.replace('cmake', 'build')}.txt").read_text().split()
        assert set(debian.split(",")) <= set(listed)


def test_cmake_lists_the_rest_also_without_a_compiler(tmp_path):
    path = path_without(tmp_path / "bin", *COMPILERS, "pkg-config", "pkgconf")
    result = configure(tmp_path, "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF", PATH=path)
    assert needs(result) == ["GCC 12 or later", "libstdc++.a", "pkg-config"]


def test_pip_s_build_also_asks_for_pythons_headers(tmp_path):
    absent = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("ZLIB", "Python")]
    assert needs(configure(tmp_path, "-DSKBUILD=2", *absent)) == ["zlib", "Python.h"]


@pytest.mark.parametrize(("command", "expected"), [("build", ["CMake", "Ninja"]), ("run", ["CMake", "Ninja", "Maven"])])
def test_dev_lists_the_missing_programs_outside_debian(tmp_path, command, expected):
    result = attempt(ROOT / "dev", command, PATH=path_without(tmp_path / "bin", *NO_APT, "cmake", "ninja", "mvn"))
    assert needs(result) == expected
    assert result.returncode == 2


def test_dev_goes_on_outside_debian_when_nothing_is_missing(tmp_path):
    path = path_without(tmp_path / "bin", *NO_APT, "cmake")
    # Other tests are using the build.
    (tmp_path / "bin/cmake").write_text('#!/bin/sh\necho "cmake $*" >&2\n')
    (tmp_path / "bin/cmake").chmod(0o755)
    result = attempt(ROOT / "dev", "run", "-o", tmp_path / "recording", "--", "true", PATH=path)
    assert result.returncode == 0
    assert re.search(r"step 2 of 3: .*cmake --build --preset release.*step 3 of 3", result.stderr, re.DOTALL)
