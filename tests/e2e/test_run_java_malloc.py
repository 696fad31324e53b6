"""Java's own lines for memory that no engine has made. TENURE_STORM=1800 runs the storm for half an hour."""

import os
import subprocess

import pytest
from support import MIB, ROOT, line_of, tenure
from watching import JAVA_25, SOURCES, compile_java, watch

SOURCE = SOURCES / "java" / "NativeMemory.java"
STORM = ROOT / "tests" / "stress" / "MallocStorm.java"
JVMS = pytest.mark.parametrize("java", ["java", JAVA_25], ids=["17", "25"])


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    compile_java(folder, SOURCE, STORM)
    return folder


@JVMS
@pytest.mark.parametrize(
    ("scenario", "advice"),
    [("direct", "direct buffer"), ("unsafe", "freeMemory"), ("jni", "Close"), ("deep", "direct")],
)
def test_the_line_is_named_at_once(tmp_path, classes, java, scenario, advice):
    (leak,) = watch(tmp_path, java, "-cp", classes, "NativeMemory", scenario).findings("leak")
    assert (leak["site"]["file"], leak["site"]["line"]) == (SOURCE.name, line_of(SOURCE, f"// {scenario}"))
    assert leak["live_bytes"] == pytest.approx(200 * MIB / (4 if scenario == "jni" else 1), rel=0.35)
    assert advice in leak["advice"]


@JVMS
def test_the_jvms_own_checks_find_no_fault(tmp_path, classes, java):
    command = [java, "-Xcheck:jni", "-cp", classes, "MallocStorm", "0"]
    watched = watch(tmp_path, *command)
    assert watched.stdout.count("\n") == subprocess.run(command, capture_output=True, text=True).stdout.count("\n")
    assert (watched.status, watched.report["processes"][0]["notices"]) == (0, [])


@JVMS
def test_a_stack_in_every_malloc(tmp_path, classes, java):
    seconds = int(os.environ.get("TENURE_STORM", "8"))
    command = [java, "-Xmx256m", "-XX:MaxMetaspaceSize=256m", "-cp", classes, "MallocStorm", seconds]
    watched = watch(tmp_path, *command, env=os.environ | {"TENURE_SAMPLING_GAP": "1"}, timeout=seconds + 120)
    print("rounds of each kind:", watched.stdout)
    assert (watched.status, watched.stdout.split()[-1]) == (0, "survived"), watched.stderr
    assert watched.report["processes"][0]["exited"]
    assert b"MallocStorm$Plugin.run" in b"".join(file.read_bytes() for file in (tmp_path / "recording").iterdir())


def test_in_a_shaded_jar_the_main_classes_package_is_the_users(tmp_path):
    """The library's class is prepared first, since the main class extends it."""
    sources = {
        "Server": """package org.lib.net;
            public abstract class Server {
              protected static Object buffer() { return java.nio.ByteBuffer.allocateDirect(1 << 20); }
            }""",
        "Shop": """package com.shop;
            public class Shop extends org.lib.net.Server {
              public static void main(String[] words) throws Exception {
                for (var kept = new java.util.ArrayList<>(); kept.size() < 200; Thread.sleep(18)) kept.add(buffer());
              }
            }""",
    }
    for name, text in sources.items():
        (tmp_path / f"{name}.java").write_text(text)
    compile_java(tmp_path / "classes", *tmp_path.glob("*.java"))
    subprocess.run(["jar", "cfe", tmp_path / "all.jar", "com.shop.Shop", "-C", tmp_path / "classes", "."], check=True)
    (leak,) = watch(tmp_path, "java", "-jar", tmp_path / "all.jar").findings("leak")
    assert leak["site"]["function"] == "com.shop.Shop.main"
    named = tenure("report", tmp_path / "recording", "--own", "org.lib")
    assert "at org.lib.net.Server.buffer (Server.java:3)" in named.stdout
