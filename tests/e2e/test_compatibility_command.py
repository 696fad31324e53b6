"""A script written for a released command keeps working: its flags, JSON fields, routes, metrics and variables."""

import contextlib
import copy
import gzip
import http.client
import os
import pty
import shlex
import subprocess

import pytest
from released import RELEASED, WITH_DEVICE, json_facts, json_outputs, lost, metric_facts, pinned, write_inputs
from support import PROGRAMS, TENURE, report, tenure
from viewing import served

JSON = pinned(RELEASED / "surface" / "json.txt")
METRICS = pinned(RELEASED / "surface" / "metrics.txt")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("inputs"))


def complaint(line, folder):
    """A line is an exit status, and the arguments that give it."""
    status, *arguments = shlex.split(line)
    result = tenure(*arguments, cwd=folder, env=WITH_DEVICE)
    return None if result.returncode == int(status) else f"exit status {result.returncode}: {result.stderr}"


@pytest.mark.parametrize("line", pinned(RELEASED / "commands.txt"))
def test_a_released_command_line_has_its_exit_status(inputs, line):
    assert complaint(line, inputs) is None


@pytest.mark.parametrize("line", ["0 gone", "0 run --gone -- true", "0 doctor --format gone", "1 plan buffers.csv"])
def test_a_lost_command_flag_choice_or_status_is_seen(inputs, line):
    assert complaint(line, inputs)


@pytest.fixture(scope="module")
def outputs(inputs):
    return list(json_outputs(inputs))


def lost_fields(outputs):
    doctor = dict(outputs)["doctor"]
    # These are null on a machine that has no such thing.
    optional = {"doctor.container": doctor["container"], "doctor.huge_pages.mode": doctor["huge_pages"]["mode"]}
    absent = tuple(path for path, value in optional.items() if value is None)
    return [fact for fact in lost(JSON, json_facts(outputs)) if not fact.startswith(absent)]


def test_every_released_json_field_appears_with_its_type(outputs):
    assert lost_fields(outputs) == []


@pytest.mark.parametrize(
    ("change", "seen"),
    [
        (lambda plan: plan.pop("fits"), ["plan-buffers.fits bool"]),
        (lambda plan: plan.update(fits=None), ["plan-buffers.fits bool"]),
        (lambda plan: plan.update(fits=1), ["plan-buffers.fits bool"]),
        (lambda plan: plan.update(schema=2), ["plan-buffers.schema is 1"]),
        (lambda plan: [space.pop("name") for space in plan["spaces"]], ["plan-buffers.spaces[].name str"]),
        (lambda plan: plan.update(more=1), []),
    ],
)
def test_a_changed_field_is_seen_and_a_new_one_is_not(outputs, change, seen):
    changed = copy.deepcopy(outputs)
    change(dict(changed)["plan-buffers"])
    assert lost_fields(changed) == seen


@pytest.fixture(scope="module")
def get():
    with served(RELEASED / "recordings" / "cuda-leak.tenure", "--bind", "127.0.0.1") as address:

        def get(route):
            with contextlib.closing(http.client.HTTPConnection(address, timeout=30)) as connection:
                connection.request("GET", route)
                answer = connection.getresponse()
                return answer.status, answer.headers.get_content_type(), answer.read()

        yield get


def test_the_released_routes_answer(get):
    assert get("/")[:2] == (200, "text/html")
    assert get("/metrics")[:2] == (200, "text/plain")
    status, _, profile = get("/debug/pprof/heap")
    assert status == 200 and b"inuse_space" in gzip.decompress(profile)
    assert get("/gone")[0] == 404


def test_every_released_metric_and_label_appears(get):
    assert lost(METRICS, metric_facts(get("/metrics")[2].decode())) == []


@pytest.mark.parametrize(
    ("old", "new"), [("tenure_leak_sites", "tenure_leaks"), ("space=", "in="), ("gauge", "counter")]
)
def test_a_changed_metric_is_seen(get, old, new):
    assert lost(METRICS, metric_facts(get("/metrics")[2].decode().replace(old, new)))


def recorded(folder, **variables):
    """The standard error of a program that uses the library, and the file that it recorded."""
    environment = os.environ | {"TENURE_RECORD": str(folder)} | variables
    result = subprocess.run(
        PROGRAMS / "released_variables", env=environment, capture_output=True, text=True, check=True
    )
    (file,) = folder.glob("*.tenure")
    return result.stderr, file


def stack_depth(recording):
    return len(report(recording)["findings"][0]["stack"])


def test_the_variables_of_the_library_have_their_effects(tmp_path):
    said, plain = recorded(tmp_path / "plain", TENURE_INTERVAL="1h")
    assert said == ""
    assert recorded(tmp_path / "often", TENURE_INTERVAL="1ms")[1].stat().st_size > plain.stat().st_size + 200
    assert stack_depth(recorded(tmp_path / "stacks", TENURE_STACKS="1")[1]) > stack_depth(plain)
    assert "freed" in recorded(tmp_path / "check", TENURE_CHECK="1")[0]


@pytest.mark.parametrize(("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_no_color_has_its_effect(inputs, variables, coloured):
    reader, terminal = pty.openpty()
    shown = b""
    command = [TENURE, "report", inputs / "leak.tenure"]
    with subprocess.Popen(command, stdout=terminal, env={"TERM": "xterm"} | variables):
        os.close(terminal)
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while chunk := os.read(reader, 4096):
                shown += chunk
    os.close(reader)
    assert shown and (b"\x1b[" in shown) == coloured
