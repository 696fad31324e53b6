"""What a service in production needs: restarts, variables for its unit, a post-mortem, a forecast, and no secrets."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from support import MIB, PROGRAMS, TENURE, line_of, report, tenure
from watching import SOURCES, watch

STAGED = SOURCES / "python" / "staged_end.py"


def command_in(folder):
    return report(folder)["processes"][0]["command"][-1]


def test_earlier_runs_move_aside_and_only_those_are_deleted(tmp_path):
    (tmp_path / "run.2").mkdir()
    (tmp_path / "run.2" / "7.tenure").write_text("the user's")
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "notes").write_text("")
    for number in range(5):
        assert tenure("run", "-o", tmp_path / "run", "--keep", 2, "--", "true", number).returncode == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run", "run.1", "run.2", "run.3"]
    assert [command_in(tmp_path / name) for name in ("run", "run.1", "run.3")] == ["4", "3", "2"]
    assert (tmp_path / "run.2" / "7.tenure").read_text() == "the user's" and (tmp_path / "run" / "notes").exists()


def test_a_run_that_goes_on_is_left_alone_and_one_that_was_cut_off_is_told(tmp_path):
    folder = tmp_path / "run"
    with subprocess.Popen([TENURE, "run", "-o", folder, "--", "sleep", "60"], start_new_session=True) as first:
        while not list(folder.glob("*.tenure")):
            time.sleep(0.05)
        second = tenure("run", "-o", folder, "--", "true")
        assert report(folder)["processes"][0]["ending"] == {"how": "running"}
        os.killpg(first.pid, signal.SIGKILL)
    assert (second.returncode, command_in(folder)) == (0, "60") and "is still being written" in second.stderr
    time.sleep(0.5)
    assert "the last run was cut off" in tenure("run", "-o", folder, "--", "true").stderr
    assert "cut off" not in tenure("run", "-o", folder, "--", "true").stderr


def test_the_variables_watch_a_program(tmp_path):
    folder = tmp_path / 'a "$b'
    script = tenure("env", "-o", folder).stdout + f"exec {PROGRAMS}/shapes held"
    subprocess.run(["sh", "-ec", script], check=True)
    assert report(folder)["verdict"] == "leak"


@pytest.mark.parametrize(
    ("style", "line"),
    [
        ("dockerfile", 'ENV TENURE_RECORD="/a \\$%"'),
        ("systemd", 'Environment="TENURE_RECORD=/a $%%"'),
        ("spark", "spark.executorEnv.TENURE_RECORD /a $%"),
    ],
)
def test_the_variables_in_other_forms(style, line):
    assert line in tenure("env", "-o", "/a $%", "--format", style).stdout.splitlines()


@pytest.mark.parametrize(
    ("way", "cause", "kind"),
    [
        ("leak", "leak", "leak"),
        ("spike", "spike", "peak"),
        ("load", "load", "peak"),
        ("refused", "refusal", "out-of-memory"),
        ("crash", "unknown", None),
    ],
)
def test_a_staged_end_gets_its_cause_and_line(tmp_path, way, cause, kind):
    watched = watch(tmp_path, sys.executable, STAGED, way)
    (process,) = watched.report["processes"]
    assert (process["ending"]["how"], process["ending"]["cause"]) == ("signal", cause), watched.stderr
    assert watched.stderr.lstrip().startswith(f"Process {process['pid']} died of signal")
    assert "a limit of 400.0 MiB" in " ".join(watched.stderr.split())
    found = [(one["kind"], one["site"]["line"]) for one in watched.report["findings"]]
    assert found == ([(kind, line_of(STAGED, "# taken"))] if kind else [])


def test_a_refusal_that_the_program_outlives_is_a_note(tmp_path):
    watched = watch(tmp_path, sys.executable, STAGED, "recovers")
    (process,) = watched.report["processes"]
    assert (watched.report["findings"], process["ending"]) == ([], {"how": "exit"})
    assert "malloc refused 1.0 GiB" in process["notices"][0]


def test_half_way_through_a_leak_the_forecast_holds_and_a_plateau_gets_none(tmp_path):
    watched = watch(tmp_path, sys.executable, STAGED, "half")
    (half,), (plateau,) = (
        watched.report["processes"],
        watch(tmp_path / "flat", sys.executable, STAGED, "plateau").report["processes"],
    )
    truth = float(watched.stdout)
    assert sum(half["seconds_to_limit"]) / 2 == pytest.approx(truth, rel=0.2)
    assert "reaches its limit of 400.0 MiB in" in " ".join(watched.stderr.split())
    assert plateau["seconds_to_limit"] is None
    metrics = tenure("report", tmp_path / "recording", "--format", "prometheus").stdout
    assert 'tenure_seconds_to_limit{bound="least"}' in metrics


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount")
@pytest.mark.parametrize(("kills", "how"), [(4, "out-of-memory"), (3, "signal")])
def test_a_kill_is_for_memory_only_if_the_cgroup_counted_it(tmp_path, kills, how):
    """The cgroup is made of plain files, which stand where /proc says that it is."""
    files = {
        "memory.max": 350 * MIB,
        "memory.high": 340 * MIB,
        "memory.current": 330 * MIB,
        "memory.events": "oom 9\noom_kill 3",
    }
    for name, text in (files | {"cgroup": "0::/", "mountinfo": f"1 0 0:1 / {tmp_path} rw - cgroup2 none rw"}).items():
        (tmp_path / name).write_text(f"{text}\n")
    mounts = f"for f in cgroup mountinfo; do mount --bind {tmp_path}/$f /proc/$$/$f; done"
    program = f"{mounts}; exec {sys.executable} {STAGED} spike 'oom_kill {kills}' {tmp_path}/memory.events"
    words = ["unshare", "--mount", "sh", "-ec", f'{mounts}; exec "$@"', "sh", TENURE, "run", "-o", tmp_path / "run"]
    text = " ".join(subprocess.run([*words, "--", "sh", "-ec", program], capture_output=True, text=True).stderr.split())
    ending = report(tmp_path / "run")["processes"][-1]["ending"]
    assert (ending["how"], ending["cause"]) == (how, "spike") and "a limit of 340.0 MiB" in text, text


def test_the_next_start_tells_what_ended_a_whole_container(tmp_path):
    command = [TENURE, "run", "-o", tmp_path / "run", "--", sys.executable, STAGED, "container"]
    assert subprocess.run(command, start_new_session=True).returncode == -signal.SIGKILL
    time.sleep(0.5)
    text = " ".join(tenure("run", "-o", tmp_path / "run", "--", "true").stderr.split())
    assert "did not see how" in text and "A leak had taken" in text, text
    assert f"staged_end.py:{line_of(STAGED, '# taken')}" in text
    assert report(tmp_path / "run.1")["processes"][0]["ending"] == {"how": "unknown", "cause": "leak"}


@pytest.mark.parametrize(
    "words",
    [
        ["-Ddb.password=s3cr3t and more"],
        ["--api-key", "s3cr3t"],
        ["--hf_token=s3cr3t"],
        ["postgres://shop:s3cr3t@db/shop"],
        ["jdbc:mysql://db/shop?user=shop&password=s3cr3t&ssl=true"],
        ["AWS_SECRET_ACCESS_KEY=s3cr3t serve"],
        ["serve --token 'a s3cr3t' --port 80"],
        ["Authorization: Bearer s3cr3t"],
        ['{"password": "s3cr3t"}'],
    ],
)
def test_a_secret_is_never_written(tmp_path, words):
    harmless = ["--max-tokens", "512", "--tokenizer=bert", "https://host/a@b"]
    watched = watch(tmp_path, "true", *words, *harmless)
    assert not any(b"s3cr3t" in file.read_bytes() for file in (tmp_path / "recording").iterdir())
    assert watched.report["processes"][0]["command"][-4:] == harmless and "***" in json.dumps(watched.report)
