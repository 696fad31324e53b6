"""Who holds it: in each runtime, for each kind of holder, and when a walk cannot be made."""

import ctypes
import errno
import json
import os
import signal
import struct
import subprocess
import sys
import time

import dotnet_support
import made_recordings
import pytest
from pythons import VERSIONS, python_of
from support import CACHE, MIB, PROGRAMS, TENURE, line_of, report, tenure
from watching import JAVA_25, ORT_JARS, SOURCES, compile_java, watch

JAVA = SOURCES / "java" / "Holders.java"
PYTHON = SOURCES / "python" / "holders.py"
CSHARP = SOURCES / "holders" / "Program.cs"
SHAPES = SOURCES / "shapes.c"


def at(watched, source, marker):
    line = line_of(source, f"{'#' if source.suffix == '.py' else '//'} {marker}")
    found = [
        one
        for one in watched.report["findings"]
        if (one["site"]["file"].rpartition("/")[2], one["site"]["line"]) == (source.name, line)
    ]
    assert len(found) == 1, f"{marker}\n{watched.stderr}"
    return found[0]


def fate(finding):
    """The kind, and the largest holder's state and path."""
    largest = finding["holders"][0]
    return finding["kind"], largest["state"], " > ".join(step["name"] for step in largest["path"])


def assert_fates(watched, source, wanted):
    assert watched.status == 0, watched.stderr
    for marker, (kind, state, path) in wanted.items():
        found = fate(at(watched, source, marker))
        assert found[:2] == (kind, state) and found[2].startswith(path), f"{marker}: {found}\n{watched.stderr}"


def assert_will_reach(finding, size):
    assert finding["final_bytes"] == pytest.approx(size, rel=0.4)


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    path = compile_java(tmp_path_factory.mktemp("classes"), JAVA, jars=f"{ORT_JARS}:{CACHE}/jars/caches/*")
    return lambda mode, *options, java="java": [java, "-Xmn200m", *options, "-cp", path, "Holders", mode]


@pytest.fixture(scope="module")
def csharp():
    program = dotnet_support.build(CSHARP.with_name("Holders.csproj"))
    return lambda mode, runtime=dotnet_support.NEWEST: dotnet_support.command(program, mode, runtime=runtime)


@pytest.mark.parametrize(("launcher", "collector"), [("java", "-XX:+UseG1GC"), (JAVA_25, "-XX:+UseZGC")])
def test_java(tmp_path, java, launcher, collector):
    watched = watch(tmp_path, *java("faults", collector, java=launcher))
    wanted = {
        "static": ("leak", "held", "Holders.SESSIONS > [*] > Holders$Session.state"),
        "copied": ("leak", "held", "Holders.COPIED > [*]"),
        "lambda": ("leak", "held", "Holders.LISTENERS > [*]"),
        "thread": ("leak", "held", "Thread.threadLocals > Holders.SCRATCH > [*]"),
        "local": ("leak", "held", "Holders."),
        "lost": ("leak", "lost", ""),
        "weak": ("leak", "lost", ""),
        "evicted": ("leak", "lost", ""),
    }
    assert_fates(watched, JAVA, wanted)
    assert at(watched, JAVA, "local")["holders"][0]["root"] == "local"
    assert "Remove them from Holders.SESSIONS" in at(watched, JAVA, "static")["advice"]
    assert "evicts them without closing" in at(watched, JAVA, "evicted")["advice"]
    assert "user-" not in json.dumps(watched.report["findings"]) + watched.stderr


def test_a_virtual_thread_that_is_still_being_made_does_not_crash_the_jvm(tmp_path):
    command = [JAVA_25, "-cp", compile_java(tmp_path, JAVA.with_name("HalfMadeThread.java")), "HalfMadeThread"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path) as process:
        assert process.stdout.readline() == b"ready\n"
        answer = tenure("why", process.pid).stdout
    assert process.returncode == 0 and "HalfMadeThread.keep" in answer, answer


def test_java_caches_and_garbage_are_no_leak(tmp_path, java):
    watched = watch(tmp_path, *java("harmless"))
    wanted = {
        "caffeine": ("filling", "held", "Holders.CAFFEINE"),
        "guava": ("filling", "held", "Holders.GUAVA"),
        "garbage": ("uncollected", "uncollected", ""),
    }
    assert_fates(watched, JAVA, wanted)
    assert watched.report["verdict"] == "steady"
    assert_will_reach(at(watched, JAVA, "caffeine"), 2000 * MIB / 16)
    assert_will_reach(at(watched, JAVA, "guava"), 1000 * MIB / 4)


@pytest.mark.parametrize(
    ("early", "kind"),
    [
        pytest.param((25 * MIB, 55), "filling", id="entries were added during the first walk"),
        pytest.param((40 * MIB, 100), "leak", id="the entries themselves grow"),
    ],
)
def test_a_bound_excuses_only_growth_in_the_number_of_entries(tmp_path, early, kind):
    made = made_recordings.service(made_recordings.leak())
    made.walk(4, 1, *early, limit=1000).walk(10, 1, 100 * MIB, 100, limit=1000)
    assert [one["kind"] for one in report(made.save(tmp_path))["findings"]] == [kind]


@pytest.mark.parametrize("limit", [110, 1000])
def test_a_container_that_fills_during_a_slow_walk_has_its_true_final_size(tmp_path, limit):
    """The walk follows the 40 objects that there were when it began, and counts 80 entries when it ends."""
    made = made_recordings.service(made_recordings.leak()).walk(5, 1, 40 * MIB, 80, limit, pause=3)
    (found,) = report(made.save(tmp_path))["findings"]
    assert (found["kind"], found["final_bytes"]) == ("filling", limit * MIB)


def test_a_python_whose_threads_cannot_be_stopped_gives_unknown(tmp_path):
    watched = watch(tmp_path, python_of("313t"), PYTHON, "faults")
    assert fate(at(watched, PYTHON, "global")) == ("leak", "unknown", "")


@pytest.mark.parametrize("version", [version for version in VERSIONS if version != "313t"])
def test_python(tmp_path, version):
    watched = watch(tmp_path, python_of(version), PYTHON, "faults")
    wanted = {
        "global": ("leak", "held", "SESSIONS > [*] > Session.state"),
        "closure": ("leak", "held", "CALLBACKS > [*] > captured"),
        "traceback": ("leak", "held", "ERRORS > [*] > ValueError.__traceback__"),
        "thread": ("leak", "held", "SCRATCH > _local.buffers > [*]"),
        "local": ("leak", "held", "local in "),
        "lost": ("leak", "lost", ""),
    }
    # A kept traceback has the frames that called, and so their variables too.
    if fate(at(watched, PYTHON, "local"))[2].startswith("ERRORS"):
        del wanted["local"]
    # Without the GIL, a bytearray is not from malloc.
    if not version.endswith("t"):
        wanted["view"] = ("leak", "held", "VIEWS > [*]")
    assert_fates(watched, PYTHON, wanted)


@pytest.mark.parametrize("version", ["310", "312", "314t"])
def test_python_caches_and_cycles_are_no_leak(tmp_path, version):
    watched = watch(tmp_path, python_of(version), PYTHON, "harmless")
    wanted = {
        "lru_cache": ("filling", "held", "cached > [*]"),
        "deque": ("filling", "held", "RECENT > [*]"),
        "garbage": ("uncollected", "uncollected", ""),
    }
    assert_fates(watched, PYTHON, wanted)
    assert watched.report["verdict"] == "steady"
    assert_will_reach(at(watched, PYTHON, "lru_cache"), 4000 * MIB / 4)


@pytest.mark.parametrize("runtime", [dotnet_support.OLDEST, dotnet_support.NEWEST])
def test_dotnet(tmp_path, csharp, runtime):
    watched = watch(tmp_path, *csharp("faults", runtime), options=("--keys",))
    wanted = {
        "static": ("leak", "held", "Program.Sessions > [*] > Session.State"),
        "event": ("leak", "held", "Program.Changed > [*]"),
        "local": ("leak", "held", "Program."),
        "lost": ("leak", "lost", ""),
    }
    assert_fates(watched, CSHARP, wanted)
    assert 'static Program.Sessions -> ["user-' in watched.stderr
    assert "Unsubscribe them from Program.Changed" in at(watched, CSHARP, "event")["advice"]


def test_dotnet_handles_that_wait_for_their_finalizer_are_no_leak(tmp_path, csharp):
    watched = watch(tmp_path, *csharp("garbage"))
    assert_fates(watched, CSHARP, {"garbage": ("uncollected", "uncollected", "")})
    assert watched.findings("leak") == watched.findings("malloc-retention") == []


@pytest.mark.parametrize("runtime", ["java", "csharp"])
def test_a_managed_heap_grows_if_its_objects_survive_full_collections(tmp_path, request, runtime):
    command = request.getfixturevalue(runtime)("managed", *(["-Xmn16m"] if runtime == "java" else []))
    watched = watch(tmp_path, *command, env=os.environ | {"DOTNET_GCgen0size": "1000000"})
    assert [one["type"] for one in watched.findings("growing")] == ["managed_heap"], watched.stderr


def test_garbage_made_since_a_dotnet_collection_is_no_survivor(tmp_path, csharp):
    """The program keeps 95 MiB by its end."""
    watched = watch(tmp_path, *csharp("slow_finalizers"), env=os.environ | {"DOTNET_GCgen0size": "8000000"})
    assert [one["type"] for one in watched.findings("growing")] == ["managed_heap"], watched.stderr
    assert watched.findings("growing")[0]["live_bytes"] < 100 * MIB


@pytest.mark.parametrize(
    ("shape", "state", "path"), [("lost", "lost", ""), ("held", "held", "kept"), ("linked_list", "held", "head")]
)
def test_native(tmp_path, shape, state, path):
    assert_fates(watch(tmp_path, PROGRAMS / "shapes", shape), SHAPES, {shape: ("leak", state, path)})


def test_a_list_whose_head_moves_on_during_the_scan(tmp_path):
    assert_fates(watch(tmp_path, PROGRAMS / "busy_list"), SOURCES / "busy_list.c", {"node": ("leak", "held", "head")})


@pytest.mark.parametrize(
    "chain",
    [
        "chain",
        "chain_with_shortcut",
        "chain_with_counter",
        "chain_with_library_shortcuts",
        "chain_with_stale_slot",
        "chain_over_heaps",
    ],
)
def test_a_long_chain_belongs_to_its_head(tmp_path, chain):
    watched = watch(tmp_path, sys.executable, PYTHON, chain)
    assert_fates(watched, PYTHON, {"chain": ("leak", "held", "SESSIONS > [*]")})


def test_a_runtime_that_cannot_be_entered_gives_unknown_and_the_reason(tmp_path, csharp):
    watched = watch(tmp_path, *csharp("faults"), env=os.environ | {"DOTNET_EnableDiagnostics": "0"})
    (holder,) = at(watched, CSHARP, "static")["holders"]
    assert (watched.status, holder["state"], holder["path"]) == (0, "unknown", [])
    assert "DOTNET_EnableDiagnostics" in holder["reason"]


def deny_reading_own_memory():
    """As the filter of some containers does, which is in place before the agent starts."""
    load, jump_if_equal, answer, fail, allow, process_vm_writev = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000, 311
    set_seccomp, set_no_new_privileges, filter_mode = 22, 38, 2
    steps = [
        (load, 0, 0, 0),
        (jump_if_equal, 0, 1, process_vm_writev),
        (answer, 0, 0, fail | errno.EPERM),
        (answer, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(set_no_new_privileges, 1, None, None, None) == 0
    assert prctl(set_seccomp, filter_mode, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0


def test_a_process_that_cannot_read_its_own_memory_gives_unknown_and_the_reason(tmp_path):
    watched = watch(tmp_path, PROGRAMS / "shapes", "held", preexec_fn=deny_reading_own_memory)
    holders = [holder for leak in watched.findings("leak") for holder in leak["holders"]]
    assert (watched.status, {holder["state"] for holder in holders}) == (0, {"unknown"}), watched.stderr
    assert all("process_vm_writev" in holder["reason"] for holder in holders)


def test_a_jvm_that_cannot_read_its_own_memory_gives_paths_but_calls_nothing_lost(tmp_path, java):
    watched = watch(tmp_path, *java("faults"), preexec_fn=deny_reading_own_memory)
    assert_fates(watched, JAVA, {"static": ("leak", "held", "Holders.SESSIONS"), "lost": ("leak", "unknown", "")})
    assert "process_vm_writev" in at(watched, JAVA, "lost")["holders"][0]["reason"]


def test_a_blocked_interpreter_is_left_alone(tmp_path):
    grow = "import ctypes, time\nkept = []\nwhile len(kept) < 240: kept.append(bytearray(1 << 19))"
    watched = watch(
        tmp_path,
        sys.executable,
        "-c",
        "import sys; sys.setswitchinterval(60)\n" + grow + "; ctypes.PyDLL(None).usleep(25000)",
    )
    (leak,) = watched.findings("leak")
    assert watched.status == 0
    assert {holder["state"] for holder in leak["holders"]} == {"unknown"} and "The runtime" in leak["holders"][0][
        "reason"
    ]


def test_nothing_is_paused_without_a_reason_or_against_the_flag(tmp_path):
    calm = watch(tmp_path / "calm", sys.executable, PYTHON, "calm", 120)
    never = watch(tmp_path / "never", sys.executable, PYTHON, "faults", 120, options=("--holders", "never"))
    assert calm.report["processes"][0]["walks"] == never.report["processes"][0]["walks"] == []
    assert {len(one["holders"]) for one in never.findings("leak")} == {0}


@pytest.fixture
def service(tmp_path):
    """Starts holders.py, and gives `tenure run` and the program's id once that has worked for 3 seconds."""

    def start(*options):
        command = [TENURE, "run", "-o", tmp_path / "recording", *options, "--", sys.executable, PYTHON, "faults", "600"]
        started.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        while not list(tmp_path.glob("recording/*.tenure")):
            time.sleep(0.05)
        time.sleep(3)
        return started[0], next(tmp_path.glob("recording/*.tenure")).stem

    started = []
    yield start
    started[0].terminate()
    started[0].wait()


def test_why_asks_a_running_process(service, tmp_path):
    _, pid = service("--holders", "never")
    answer = json.loads(tenure("why", pid, "--format", "json").stdout)
    sites = answer["findings"] + answer["processes"][0]["census"]
    assert any(fate(site)[2].startswith("SESSIONS > [*]") for site in sites)
    assert 'held by SESSIONS -> ["user-' in tenure("why", pid, "--keys").stdout
    assert list(tmp_path.glob("recording/*.ask")) == []


def test_a_signal_comes_after_a_last_walk_and_every_format_has_the_path(service, tmp_path):
    run, _ = service()
    run.terminate()
    assert run.wait() == 128 + signal.SIGTERM
    recording = tmp_path / "recording"
    (process,) = report(recording)["processes"]
    assert process["seconds"] - process["walks"][-1]["seconds"] < 2.1
    for words in (["report", recording], ["report", recording, "--format", "html"], ["diff", recording, recording]):
        assert "held by SESSIONS" in tenure(*words).stdout


@pytest.mark.parametrize(("pid", "problem"), [("x", "not a process id"), ("4194305", "no process")])
def test_why_refuses_what_is_no_process(pid, problem):
    result = tenure("why", pid)
    assert result.returncode == 2 and problem in result.stderr
