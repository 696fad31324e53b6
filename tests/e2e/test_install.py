import os
import platform
import re
import subprocess

import pytest
from support import BUILD, ROOT

EXAMPLES = ROOT / "examples/lifetimes"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def output_of(*command, **variables):
    return subprocess.check_output(command, text=True, env=os.environ | variables)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output_of("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_find_package_builds_a_cpp17_program(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(user CXX)
        find_package(tenure 0.1 REQUIRED)
        add_executable(user "{EXAMPLES}/forgotten_holder.cpp")
        set_target_properties(user PROPERTIES CXX_STANDARD 17 NO_SYSTEM_FROM_IMPORTED ON)
        target_compile_options(user PRIVATE {" ".join(STRICT)})
        target_link_libraries(user PRIVATE tenure::tenure)
    """)
    output_of("cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path / "build")
    assert 'retained by buffer "context"' in output_of(tmp_path / "build/user")


def test_pkg_config_builds_a_c99_program(prefix, tmp_path):
    (description,) = prefix.rglob("tenure.pc")
    flags = output_of("pkg-config", "--cflags", "--libs", "tenure", PKG_CONFIG_PATH=str(description.parent)).split()
    output_of("cc", "-std=c99", *STRICT, EXAMPLES / "first_scope.c", *flags, "-o", tmp_path / "user")
    assert "held by a lease" in output_of(tmp_path / "user", LD_LIBRARY_PATH=str(description.parents[1]))


def test_nothing_that_ships_loads_libraries_from_the_working_directory():
    headers = output_of("objdump", "-p", BUILD / "bin/tenure", *BUILD.glob("lib/*.so"))
    entries = ":".join(re.findall(r"R(?:UN)?PATH +(.*)", headers)).split(":")
    assert [entry for entry in entries if not entry.startswith("$ORIGIN")] == []


def test_a_build_on_debian_12_runs_on_ubuntu_22():
    headers = output_of("objdump", "-p", BUILD / "bin/tenure", *BUILD.glob("lib/*.so"))
    own = int(platform.libc_ver()[1].split(".")[1])
    # From 2.38 on, glibc's headers themselves ask for newer symbols.
    assert max(map(int, re.findall(r" GLIBC_2\.(\d+)", headers))) <= (35 if own < 38 else own)
