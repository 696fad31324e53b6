"""Python's frames: on every version, however deep, and across an executor."""

import pytest
from pythons import VERSIONS, python_of
from support import line_of
from watching import SOURCES, watch

SCRIPT = SOURCES / "python" / "stacks.py"
HAND_OVER = "(handed over to another thread)"


def leak_in(folder, version, scenario):
    watched = watch(folder, python_of(version), SCRIPT, scenario)
    assert (watched.status, watched.report["processes"][0]["notices"]) == (0, [])
    (leak,) = watched.findings("leak")
    return leak


def own_lines(frames):
    return [frame["line"] for frame in frames if frame["file"] == str(SCRIPT)]


def split_at_hand_over(stack):
    (at,) = (at for at, frame in enumerate(stack) if frame["function"] == HAND_OVER)
    return stack[:at], stack[at + 1 :]


# Without the GIL, a second thread runs its own copy of the instructions.
@pytest.mark.parametrize("version", VERSIONS)
def test_a_second_threads_line(tmp_path, version):
    site = leak_in(tmp_path, version, "threads")["site"]
    assert site == {"function": "größe", "file": str(SCRIPT), "line": line_of(SCRIPT, "# threads")}


def test_the_users_frame_is_kept_under_200_of_a_framework(tmp_path):
    stack = leak_in(tmp_path, "311", "deep")["stack"]
    assert own_lines(stack)[0] == line_of(SCRIPT, "# deep")
    assert len(stack) < 64


@pytest.mark.parametrize(
    ("version", "scenario"), [*((version, "submit") for version in VERSIONS), ("311", "to_thread")]
)
def test_an_executors_work_is_charged_to_the_call_that_submitted_it(tmp_path, version, scenario):
    worker, submitter = split_at_hand_over(leak_in(tmp_path, version, scenario)["stack"])
    assert own_lines(worker) == []
    assert own_lines(submitter)[0] == line_of(SCRIPT, f"# {scenario}")


def test_work_that_submits_itself_keeps_its_own_line_and_one_submitter(tmp_path):
    leak = leak_in(tmp_path, "311", "resubmit")
    split_at_hand_over(leak["stack"])
    assert leak["site"]["line"] == line_of(SCRIPT, "# resubmit")
