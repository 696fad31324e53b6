"""What a newcomer does by accident must not mislead them."""

import sys

import pytest
from made_recordings import leak, service
from support import MIB, ROOT, report, tenure
from watching import watch


def test_a_diff_doubts_a_run_that_had_no_work(tmp_path):
    worker = [sys.executable, ROOT / "examples/monitor/worker.py"]
    runs = {
        "before": [*worker, "--leak"],
        "after": worker,
        "idle": [sys.executable, "-c", "import time; time.sleep(4)"],
    }
    for name, command in runs.items():
        assert tenure("run", "-o", tmp_path / name, "--", *command).returncode == 0
    assert "may have been idle" in tenure("diff", tmp_path / "before", tmp_path / "idle").stdout.splitlines()[0]
    after = tenure("diff", tmp_path / "before", tmp_path / "after").stdout
    assert after.startswith("Outcome: fixed") and "idle" not in after


def test_the_clean_up_after_ctrl_c_is_not_taken_for_the_programs_size(tmp_path):
    program = """import atexit, signal, time
kept = [bytearray(b"1") * (100 << 20)]
atexit.register(lambda: (kept.clear(), time.sleep(0.3)))
time.sleep(3)
raise KeyboardInterrupt"""
    watched = watch(tmp_path, sys.executable, "-c", program)
    assert watched.status == 130 and "ended by signal 2" in watched.stderr
    assert report(tmp_path / "recording")["processes"][0]["resident_bytes"] > 100 * MIB


@pytest.mark.parametrize("status", [0, 3])
def test_a_quiet_run_leaves_a_folder_only_when_it_fails(tmp_path, status):
    result = tenure("run", "--quiet", "--", "sh", "-c", f"sleep 0.3; exit {status}", cwd=tmp_path)
    left = [path.name for path in tmp_path.iterdir()]
    assert (result.returncode, len(left)) == (status, bool(status))
    assert result.stderr == "".join(f"tenure: the recording is in {name}\n" for name in left)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--port", "80", "--", "true"], "run has no option --port; it belongs to serve (see --help)"),
        (["--quite", "--", "true"], "run has no option --quite (see --help)"),
        (["python", "--version"], "go after --"),
    ],
)
def test_a_wrong_option_is_named(words, message):
    result = tenure("run", *words)
    assert result.returncode == 2 and message in result.stderr


def test_text_in_a_file_named_html_is_pointed_out(tmp_path):
    result = tenure("report", service(leak()).save(tmp_path / "run"), "-o", tmp_path / "page.html")
    assert result.returncode == 0 and "add --format html" in result.stderr
