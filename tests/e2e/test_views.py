"""Merging, diff, top, help and completion, and hostile text in each."""

import gzip
import json
import os
import pty
import re
import select
import signal
import subprocess
import termios
import time
from contextlib import contextmanager

import pytest
from made_recordings import HOSTILE, HOSTILE_SHOWN, MIB, Series, figure, hostile, leak, service, steady
from support import TENURE, tenure
from viewing import ENVIRONMENT, running

COMMANDS = ["run", "report", "diff", "top", "serve", "plan", "doctor", "completion"]


def as_json(*arguments):
    result = tenure(*arguments, "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_recordings_are_grouped_by_site(tmp_path):
    one = service(leak(rate=10, file="/srv/a/app.py"), leak("embed", 20, rate=1), host="a").save(tmp_path / "a")
    two = service(leak(rate=30, file="/opt/b/app.py"), host="b").save(tmp_path / "[b,c]")
    clean = service(steady(), host="c").save(tmp_path / "c")
    merged = json.loads(tenure("report", "a", "[b,c]", "--format", "json", "c", "a", cwd=tmp_path).stdout)
    assert (merged["verdict"], len(merged["processes"])) == ("leak", 3)
    found = [(each["site"]["function"], each["live_count"], each["live_bytes"]) for each in merged["findings"]]
    assert found == [("rerank", 400, 400 * MIB), ("embed", 10, 10 * MIB)]
    assert merged["findings"][0]["bytes_per_second"] == pytest.approx(40 * MIB, rel=0.01)
    shares = [(share["host"], share["live_count"]) for share in merged["findings"][0]["processes"]]
    assert shares == [("b", 300), ("a", 100)]
    text = tenure("report", one, two, clean).stdout
    assert "leak in 2 of 3 processes" in text and "leak in process 4711 on a" in text
    assert "no option --fromat" in tenure("report", one, two, "--fromat", "json").stderr


IDLE = [figure("surveyed resident", lambda _: 300 * MIB), figure("malloc free", lambda _: 200 * MIB)]


@pytest.mark.parametrize(
    ("before", "after", "outcome", "statuses"),
    [
        ([leak()], [steady()], "fixed", ["gone"]),
        ([leak()], [leak(line=14, rate=1)], "not-fixed", ["remains"]),
        ([leak(), leak("embed")], [leak("embed")], "partly-fixed", ["remains", "gone"]),
        ([leak(line=11), leak(line=12)], [leak(line=12)], "partly-fixed", ["remains", "gone"]),
        ([leak()], [leak("embed")], "new-findings", ["new", "gone"]),
        ([steady()], [steady()], "clean", []),
        ([leak()], IDLE, "fixed", ["new", "gone"]),
        (IDLE, IDLE, "not-fixed", ["remains"]),
    ],
)
def test_diff_says_whether_a_fix_worked(tmp_path, before, after, outcome, statuses):
    runs = service(*before).save(tmp_path / "before"), service(*after).save(tmp_path / "after")
    diff = as_json("diff", *runs)
    assert (diff["outcome"], [change["status"] for change in diff["findings"]]) == (outcome, statuses)
    assert sum(part["after_bytes"] for part in diff["parts"]) == diff["after"]["resident_bytes"]
    assert tenure("diff", *runs).stdout.startswith(f"Outcome: {outcome}.")


def test_diff_claims_no_more_than_it_knows(tmp_path):
    before = service(leak()).save(tmp_path / "before")
    assert as_json("diff", before, service(leak(), seconds=1).save(tmp_path / "brief"))["outcome"] == "unknown"
    assert "half as long" in as_json("diff", before, service(seconds=3).save(tmp_path / "short"))["notices"][0]
    old, new = (service(Series("T", leak().at, [("/gone/app", at)])).save(tmp_path / str(at)) for at in (16, 48))
    rebuilt = as_json("diff", old, new)
    assert rebuilt["outcome"] == "not-fixed" and "may be another" in rebuilt["notices"][0]


def sites(screen):
    return re.findall(r"(\w+) \(app\.py", screen)


def test_top_puts_leaks_first_and_then_sorts(tmp_path):
    late = Series("OrtValue", lambda now: (1, (2 if now > 9 else 1) * MIB), [("late", "app.py", 2)])
    recording = service(steady(size=900 * MIB), leak(), late).save(tmp_path)
    screen = tenure("top", recording).stdout
    assert sites(screen) == ["rerank", "load", "late"]
    assert re.search(r"100\.0 MiB +\+10\.0 MiB/s +100 .* leak OrtValue +rerank", screen)
    assert sites(tenure("top", recording, "--sort", "growth").stdout) == ["rerank", "late", "load"]


@pytest.mark.parametrize(("age", "shown"), [(0, ["load"]), (3600, ["rerank", "load"])])
def test_live_views_leave_out_ended_workers_only_while_another_runs(tmp_path, age, shown):
    start = time.time() - 100 - age
    service(leak(), pid=1, start=start).save(tmp_path)
    service(steady(), pid=2, start=start, seconds=100).save(tmp_path, exited=False)
    assert sites(tenure("top", tmp_path, "--once").stdout) == shown


@contextmanager
def terminal(*command):
    ours, theirs = pty.openpty()

    def expect(text, keys=""):
        os.write(ours, keys.encode())
        seen = b""
        while text.encode() not in seen:
            assert select.select([ours], [], [], 30)[0], seen
            seen += os.read(ours, 65536)

    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    try:
        with running("setsid", "--ctty", *command, env={**ENVIRONMENT, "TERM": "xterm"}, **streams) as process:
            try:
                yield process, expect, theirs
            finally:
                process.kill()
    finally:
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize(("key", "status"), [("q", 0), ("\x03", 128 + signal.SIGINT)])
def test_top_follows_a_recording_and_gives_the_terminal_back(tmp_path, key, status):
    with terminal(TENURE, "top", service(steady()).save(tmp_path)) as (top, expect, device):
        expect("Verdict: steady")
        expect("s sorts by size", "s")
        service(leak(), pid=2).save(tmp_path)
        expect("rerank")
        expect("\x1b[?1049l", key)
        assert top.wait() == status
        assert termios.tcgetattr(device)[3] & termios.ECHO


def test_hostile_text_stays_text(tmp_path):
    one, two = hostile(tmp_path / "one"), hostile(tmp_path / "two", pid=2)
    for command in (["report", one], ["report", one, two], ["diff", one, two], ["top", one]):
        text = tenure(*command).stdout
        assert HOSTILE_SHOWN in text and not re.search(r"[\x00-\x09\x0b-\x1f]", text)
    as_text = HOSTILE.decode(errors="replace")
    assert as_json("report", one, two)["findings"][0]["site"]["function"] == as_text
    assert as_json("diff", one, two)["findings"][0]["after"]["type"] == as_text
    profile = gzip.decompress(subprocess.check_output([TENURE, "report", one, "--format", "pprof"]))
    assert HOSTILE_SHOWN.encode() in profile and b"\x1b[" not in profile


@pytest.mark.parametrize("command", [["report"], ["diff", "good"], ["report", "good"], ["top"], ["serve", "--port=0"]])
def test_a_newer_or_missing_recording_is_refused(tmp_path, command):
    data = (service().save(tmp_path / "good") / "4711.tenure").read_bytes()
    (tmp_path / "newer.tenure").write_bytes(data[:8] + b"\2" + data[9:])
    for path, cause in (("newer.tenure", "recorded by a newer tenure"), ("absent\x1b", "cannot read absent\\x1b")):
        result = tenure(*command, path, cwd=tmp_path)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        assert cause in result.stderr


def test_no_view_overwrites_its_input(tmp_path):
    recording = service().save(tmp_path) / "4711.tenure"
    buffers = tmp_path / "buffers.csv"
    buffers.write_text("id,lower,upper,size\na,0,1,1\n")
    for *command, path in (["report", recording], ["diff", recording, recording], ["plan", buffers]):
        contents = path.read_bytes()
        result = tenure(*command, path, "-o", path)
        assert (result.returncode, path.read_bytes()) == (2, contents)
        assert "is not overwritten" in result.stderr


def test_help_has_examples_that_use_real_options():
    assert re.fullmatch(r"tenure \d+\.\d+\.\d+\n", tenure("--version").stdout)
    helps = {command: tenure(command, "--help").stdout for command in COMMANDS}
    for text in (tenure("--help").stdout, *helps.values()):
        examples = re.findall(r"tenure ([a-z]+)(.*)", text.split("Examples:\n")[1])
        assert examples
        for command, rest in examples:
            own_words = re.split(" -- | llama-server ", rest)[0]  # the rest is another program's command
            for option in re.findall(r" (--?[a-z][a-z-]*)", own_words):
                assert option in helps[command].split("Examples:")[0]


@pytest.mark.parametrize(
    ("shell", "set_up"),
    [
        (["bash", "--norc"], "source <(tenure completion bash)"),
        (["zsh", "-f"], "autoload -U compinit; compinit -Du; source <(tenure completion zsh)"),
        (["fish", "--no-config"], "tenure completion fish | source"),
    ],
    ids=["bash", "zsh", "fish"],
)
def test_a_real_shell_completes(tmp_path, shell, set_up):
    (tmp_path / "recording").touch()
    with terminal("env", f"HOME={tmp_path}", *shell) as (_, expect, _):
        stand_in = "function tenure; echo got:$argv[1]:$argv[-1]; end"
        if shell[0] != "fish":
            stand_in = 'tenure() { echo "got:$1:${@: -1}"; }'
        expect("ready!", f"cd {tmp_path}; {set_up}; {stand_in}; printf 'ready%s' '!'\n")
        expect("got:report:prometheus", "tenure rep\t--form\tprom\t\n")
        expect("got:top:recording", "tenure top rec\t\n")
        expect("got:completion:zsh", "tenure compl\tz\t\n")
