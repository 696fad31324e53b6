"""What ./dev package made, used as the manual says, outside the checkout."""

import json
import os
import re
import shutil
import subprocess

import dotnet_support as dotnet
import pytest
from clean_machine import PACKAGES, Machine
from support import CACHE, ROOT, line_of
from watching import compile_java

SERVICE = ROOT / "examples/embedding-service/EmbeddingService.java"
LEAKING_MAIN = "int main(void) { for (int n = 0; n < 200 && malloc(1 << 20); ++n) usleep(20000); }"
HELD = 'retained by buffer "context"'


def documented(start):
    (command,) = re.findall(rf"`({start} [^`]+)`", (ROOT / "docs/install.md").read_text().partition("## From")[0])
    return command


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    compile_java(folder, *SERVICE.parent.glob("*.java"))
    return folder


@pytest.fixture
def machine(tmp_path, classes):
    shared = {"/opt/java": CACHE / "conda/jdk25", "/opt/jars": CACHE / "jars/onnxruntime", "/opt/classes": classes}
    machine = Machine(tmp_path / "root", {**shared, "/opt/examples": ROOT / "examples"})
    machine.run("if command -v cc || ldconfig -p | grep -E 'libdw|libelf'; then exit 1; fi")
    yield machine
    shutil.rmtree(machine.folder)


def assert_finds_the_leak(machine, command):
    java = "/opt/java/bin/java -XX:TieredStopAtLevel=1 -cp '/opt/classes:/opt/jars/*'"
    served = machine.run(f"{command} run -o recording -- {java} EmbeddingService")
    report = json.loads(machine.run(f"{command} report recording --format json"))
    (leak,) = (finding for finding in report["findings"] if finding["kind"] == "leak")
    assert (leak["type"], leak["site"]["line"]) == ("OrtValue", line_of(SERVICE, "// nobody closes this"))
    assert f"and {leak['live_count']} rerank requests" in served


def assert_has_the_python_library(machine):
    assert 'retained by Context "history"' in machine.run("venv/bin/python /opt/examples/python/unloading.py")


def test_the_tarball(machine):
    machine.run(f"cp /packages/*.tar.gz . && {documented('tar')} && mv tenure-*/ /opt/tenure")
    assert_finds_the_leak(machine, "/opt/tenure/bin/tenure")
    assert (machine.folder / "opt/tenure/lib/tenure-startup-hook.dll").exists()

    # Native lines come from the libdw that it carries.
    source = machine.folder / "root/leak.c"
    source.write_text("#include <stdlib.h>\n#include <unistd.h>\n" + LEAKING_MAIN)
    subprocess.run(["cc", "-g", source, "-o", source.with_suffix("")], check=True)
    assert "at main (leak.c:3)" in machine.run("/opt/tenure/bin/tenure run -- ./leak 2>&1")


def test_the_deb(machine):
    machine.run(f"apt-get update && cd /packages && {documented('apt')} -y")
    assert_finds_the_leak(machine, "tenure")
    assert machine.run("dpkg --verify tenure; ldconfig -p | grep -c libtenure.so.1") == "1\n"
    assert "tenure" in machine.run(". /usr/share/bash-completion/completions/tenure; complete -p tenure")
    assert machine.run("apt-get purge -y tenure >&2; find /usr -iname '*tenure*'") == ""


def test_the_wheel(machine):
    machine.run(f"python3 -m venv venv && . venv/bin/activate && cd /packages && {documented('pip')} --no-index")
    assert_finds_the_leak(machine, "venv/bin/tenure")
    assert_has_the_python_library(machine)
    assert list(machine.folder.glob("root/venv/**/tenure-startup-hook.dll"))


def test_pip_builds_the_last_commit_with_what_the_install_page_names(machine):
    (install,) = re.findall(r"```sh\n(apt install .*?)\n```", (ROOT / "docs/install.md").read_text(), re.S)
    subprocess.run(["git", "clone", "--quiet", ROOT, machine.folder / "srv/tenure"], check=True)
    machine.run(f"apt-get update && {install} ccache -y --no-install-recommends && python3 -m venv venv")
    cached = "CXX=c++ CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_DIR=/opt/ccache CCACHE_BASEDIR=/tmp CCACHE_NOHASHDIR=1"
    machine.run(f"{cached} SKBUILD_BUILD_DIR=build venv/bin/pip install git+file:///srv/tenure && rm -r /srv/tenure")
    assert_finds_the_leak(machine, "venv/bin/tenure")
    assert_has_the_python_library(machine)


def test_a_new_cmake_project_uses_the_tarball(tmp_path):
    subprocess.run(["tar", "-C", tmp_path, "-xf", *PACKAGES.glob("*.tar.gz")], check=True)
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


@pytest.mark.parametrize("version", [dotnet.OLDEST, dotnet.NEWEST])
def test_a_new_dotnet_project_uses_the_package(tmp_path, version):
    shutil.copy(dotnet.BINDING / "nuget.config", tmp_path)
    script = f"""
        dotnet new console --no-restore --no-update-check -o "$HOME/app"
        cp {ROOT}/examples/dotnet/guide/Guide.cs "$HOME/app/Program.cs"
        (cd {PACKAGES} && {documented("dotnet").replace("PROJECT", '"$HOME/app"')})
        dotnet build "$HOME/app" -nodeReuse:false -p:UseSharedCompilation=false -p:UseAppHost=false -o out
        dotnet out/app.dll
    """
    switches = [
        "CLI_TELEMETRY_OPTOUT",
        "NOLOGO",
        "SYSTEM_GLOBALIZATION_INVARIANT",
        "CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE",
    ]
    environment = {f"DOTNET_{switch}": "true" for switch in switches}
    environment |= {"HOME": str(tmp_path), "PATH": f"{dotnet.host(version).parent}:/usr/bin:/bin", "DOTNET_LTTNG": "0"}
    assert HELD in subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, text=True, env=environment)
