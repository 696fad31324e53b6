"""What ./dev package made, used as the manual says, outside the checkout."""

import os
import re
import shutil
import subprocess
import zipfile

import dotnet_support as dotnet
import pytest
from clean_machine import DEBIAN, OLDEST, PACKAGES
from leaks import JAVA, assert_finds_the_java_leak, assert_finds_the_python_leak, documented, only_leak, root_of
from support import CACHE, ROOT

LEAKING_MAIN = "int main(void) { for (int n = 0; n < 200 && (kept[n] = malloc(1 << 20)); ++n) usleep(20000); }"
LEAKING_CSHARP = """var kept = Store.Kept;
for (int n = 0; n < 250; ++n, Thread.Sleep(20)) {
  var block = System.Runtime.InteropServices.Marshal.AllocHGlobal(1 << 20);
  kept.Add(new Frame(block));
}
record Frame(IntPtr Pixels);
static class Store { public static List<Frame> Kept = new(); }
"""
HELD = 'retained by buffer "context"'


def test_no_file_needs_more_than_the_oldest_system_has(tmp_path):
    packages = sorted(PACKAGES.iterdir())
    assert len(packages) == 13, packages
    # The tool has the jar's files, inside an assembly.
    for package in (one for one in packages if ".Tool." not in one.name):
        folder = tmp_path / package.name
        if package.suffix == ".deb":
            subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
        else:
            shutil.unpack_archive(package, folder, "zip" if zipfile.is_zipfile(package) else None)
        files = [path for path in folder.rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]
        tables = subprocess.check_output(["readelf", "--wide", "--dynamic", "--version-info", "-l", *files], text=True)
        needed = set(re.findall(r"Shared library: \[(.*)]", tables)) - {file.name for file in files}
        assert needed and all(re.match(r"(ld-linux.*|lib(c|m|dl|pthread|gcc_s))\.so", name) for name in needed), needed
        assert max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", tables))) <= 28, package
        assert max(map(int, re.findall(r"Name: GCC_(\d+)", tables))) <= 7, package
        for file in files:
            if file.read_bytes()[18] == 183:
                segments = subprocess.check_output(["readelf", "--wide", "-l", file], text=True)
                assert set(re.findall(r"(?m)^ +LOAD .* (\S+)$", segments)) == {"0x10000"}, file


def test_the_tarball(machine):
    machine.run(f"cp /packages/*.tar.gz . && {documented('tar')} && mv tenure-*/ /opt/tenure")
    assert_finds_the_java_leak(machine, "/opt/tenure/bin/tenure")

    # Native lines come from the libdw that it carries.
    source = machine.folder / "root/leak.c"
    source.write_text("#include <stdlib.h>\n#include <unistd.h>\nvoid* kept[200];\n" + LEAKING_MAIN)
    (glibc,) = CACHE.glob("conda/portable-x86_64/*/sysroot")
    flags = [f"--sysroot={glibc}", f"-B{glibc}/usr/lib64"]
    subprocess.run(["cc", "-g", *flags, source, "-o", source.with_suffix("")], check=True)
    printed = machine.run("/opt/tenure/bin/tenure run -- ./leak 2>&1")
    assert "at main (leak.c:4)" in printed and "held by kept" in printed, printed


@pytest.mark.parametrize("system", [DEBIAN])
def test_the_deb(machine):
    machine.run(f"cd /packages && {documented('apt')} -y")
    assert_finds_the_java_leak(machine, "tenure")
    assert machine.run("dpkg --verify tenure; ldconfig -p | grep -c libtenure.so.1") == "1\n"
    assert "tenure" in machine.run("bash -c '. /usr/share/bash-completion/completions/tenure; complete -p tenure'")
    assert machine.run("apt-get purge -y tenure >&2; find /usr -iname '*tenure*'") == ""


@pytest.mark.parametrize("system", [OLDEST])
def test_the_files_of_the_deb(machine):
    machine.run("dpkg-deb -x /packages/*amd64.deb /")
    assert_finds_the_java_leak(machine, "tenure")


@pytest.mark.parametrize("environment", ["python310", "portable-python311", "python312", "python314"])
def test_the_wheels(machine, environment):
    machine.run(f"{CACHE}/conda/{environment}/bin/python -m venv venv")
    machine.run(f". venv/bin/activate && cd /packages && {documented('pip')}")
    assert_finds_the_python_leak(machine, "venv/bin/tenure", "venv/bin/python")
    assert list(machine.folder.glob("root/venv/**/tenure-startup-hook.dll"))


def test_the_jar_alone(machine):
    command = documented("java").removesuffix(" run -- COMMAND")
    machine.run("cp /packages/*.jar .")
    assert_finds_the_java_leak(machine, f"{JAVA.parent}/{command}")


@pytest.mark.parametrize("version", [dotnet.OLDEST, dotnet.NEWEST])
def test_the_dotnet_tool_and_library(machine, version):
    shutil.copy(dotnet.BINDING / "nuget.config", machine.folder / "root")
    switches = "CLI_TELEMETRY_OPTOUT NOLOGO SYSTEM_GLOBALIZATION_INVARIANT CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE"
    home = dotnet.host(version).parent
    variables = " ".join(f"DOTNET_{switch}=true" for switch in switches.split())
    variables += f" DOTNET_GENERATE_ASPNET_CERTIFICATE=false DOTNET_LTTNG=0 DOTNET_ROOT={home}"
    # .NET itself needs libstdc++ and OpenSSL.
    variables += f" LD_LIBRARY_PATH={home.parent}:{CACHE}/conda/packages/lib" * (machine.system == OLDEST)
    setting = f"export {variables} PATH=$PATH:{home}:/root/.dotnet/tools;"
    build = "dotnet build app -nodeReuse:false -p:UseSharedCompilation=false -p:UseAppHost=false -o out"
    machine.run(f"""{setting}
        cp /packages/*.nupkg .
        {documented("dotnet tool")}
        dotnet new console --no-restore --no-update-check -o app
        {documented("dotnet add").replace("PROJECT", "app")}""")
    assert HELD in machine.run(
        f"{setting} cp /opt/examples/dotnet/guide/Guide.cs app/Program.cs; {build}; dotnet out/app.dll"
    )

    (machine.folder / "root/app/Program.cs").write_text(LEAKING_CSHARP)
    machine.run(f"{setting} {build}; tenure run -o recording -- dotnet out/app.dll")
    leak = only_leak(machine, f"{setting} tenure")
    assert (leak["site"]["line"], root_of(leak)) == (3, "Store.Kept")


def install_from_git(machine, variables, python):
    subprocess.run(["git", "clone", "--quiet", ROOT, machine.folder / "srv/tenure"], check=True)
    cached = "CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_DIR=/opt/ccache CCACHE_BASEDIR=/tmp CCACHE_NOHASHDIR=1"
    machine.run(f"{python} -m venv venv")
    machine.run(f"{variables} {cached} SKBUILD_BUILD_DIR=build venv/bin/pip install git+file:///srv/tenure")
    shutil.rmtree(machine.folder / "srv/tenure")
    assert_finds_the_java_leak(machine, "venv/bin/tenure")
    assert_finds_the_python_leak(machine, "venv/bin/tenure", "venv/bin/python")


@pytest.mark.parametrize("system", [DEBIAN])
def test_pip_builds_the_last_commit_with_what_the_manual_names(machine):
    (install,) = re.findall(r"```sh\n(apt install .*?)\n```", (ROOT / "docs/install.md").read_text(), re.S)
    machine.run(f"apt-get update && {install} ccache -y --no-install-recommends")
    install_from_git(machine, "CXX=c++", "python3")


@pytest.mark.parametrize("system", [OLDEST])
def test_pip_builds_the_last_commit_on_the_oldest_system(machine):
    tools, others = CACHE / "conda/packages", machine.folder / "opt/others"
    # conda-forge lacks these two.
    for name in ("protozero", "libiberty"):
        shutil.copytree(f"/usr/include/{name}", others / "include" / name)
    (others / "lib").mkdir()
    shutil.copy(*CACHE.glob("debian/portable-x86_64/usr/lib/*/libiberty.a"), others / "lib")
    compilers = "CC=x86_64-conda-linux-gnu-gcc CXX=x86_64-conda-linux-gnu-g++"
    variables = f"PATH={tools}/bin:$PATH {compilers} CMAKE_PREFIX_PATH={tools}:/opt/others"
    install_from_git(machine, variables, CACHE / "conda/python312/bin/python")


def test_a_new_cmake_project_uses_the_tarball(tmp_path):
    subprocess.run(["tar", "-C", tmp_path, "-xf", *PACKAGES.glob("*x86_64.tar.gz")], check=True)
    shutil.copy(ROOT / "examples/lifetimes/forgotten_holder.cpp", tmp_path / "main.cpp")
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.22)
        project(app CXX)
        find_package(tenure REQUIRED)
        add_executable(app main.cpp)
        target_link_libraries(app PRIVATE tenure::tenure)
    """)
    script = 'cmake -B build -DCMAKE_PREFIX_PATH="$(realpath tenure-*)" && cmake --build build && build/app'
    assert HELD in subprocess.check_output(script, shell=True, cwd=tmp_path, text=True)


def test_a_new_maven_project_uses_the_jar(tmp_path):
    (jar,) = PACKAGES.glob("*.jar")
    shutil.copy(jar, tmp_path)
    (sources := tmp_path / "app/src/main/java").mkdir(parents=True)
    shutil.copy(ROOT / "examples/java/FirstScope.java", sources)
    (tmp_path / "app/pom.xml").write_text(f"""<project>
        <modelVersion>4.0.0</modelVersion><groupId>app</groupId><artifactId>app</artifactId><version>1</version>
        <properties>
          <maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target>
        </properties>
        <dependencies><dependency>
          <groupId>tenure</groupId><artifactId>tenure</artifactId><version>{jar.stem.split("-")[1]}</version>
        </dependency></dependencies>
      </project>""")
    script = f"{documented('mvn')} -q && mvn -q -f app compile && java -cp app/target/classes:$INSTALLED FirstScope"
    variables = {
        "MAVEN_OPTS": f"-XX:TieredStopAtLevel=1 -Dmaven.repo.local={tmp_path}/repository",
        "INSTALLED": f"repository/tenure/tenure/{jar.stem.split('-')[1]}/{jar.name}",
    }
    assert HELD in subprocess.check_output(script, shell=True, cwd=tmp_path, text=True, env=os.environ | variables)
