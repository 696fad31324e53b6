"""The leaks that an installed command must explain."""

import json
import re

from support import CACHE, ROOT, line_of

SERVICE = ROOT / "examples/embedding-service/EmbeddingService.java"
JAVA = CACHE / "conda/jdk25/bin/java"


def documented(start):
    (command,) = re.findall(rf"`({start} [^`]+)`", (ROOT / "docs/install.md").read_text().partition("## From")[0])
    return command


def only_leak(machine, command, recording="recording"):
    report = json.loads(machine.run(f"{command} report {recording} --format json"))
    leaks = [finding for finding in report["findings"] if finding["kind"] == "leak"]
    assert len(leaks) == 1, machine.run(f"{command} report {recording}")
    return leaks[0]


def root_of(leak):
    assert leak["holders"] and leak["holders"][0]["state"] == "held", leak["holders"]
    return leak["holders"][0]["path"][0]["name"]


def assert_finds_the_java_leak(machine, command, java=JAVA, options=""):
    service = f"{java} -XX:TieredStopAtLevel=1 -cp '/opt/classes:/opt/jars/*' EmbeddingService"
    served = machine.run(f"{command} run {options} -o recording -- {service}")
    leak = only_leak(machine, command)
    assert (leak["type"], leak["site"]["line"]) == ("OrtValue", line_of(SERVICE, "// nobody closes this"))
    assert f"and {leak['live_count']} rerank requests" in served
    assert root_of(leak) == "EmbeddingService.AUDIT"


def assert_is_the_workers_leak(leak):
    assert leak["site"]["line"] == line_of(ROOT / "examples/monitor/worker.py", "return bytearray(512 << 10)")
    assert root_of(leak).endswith("answered")


def assert_finds_the_python_leak(machine, command, python):
    machine.run(f"{command} run -o recording -- {python} /opt/examples/monitor/worker.py --leak")
    assert_is_the_workers_leak(only_leak(machine, command))
    assert 'retained by Context "history"' in machine.run(f"{python} /opt/examples/python/unloading.py")
