import csv
import io
import json
import random
import re
import subprocess

import pytest
from support import PROGRAMS, ROOT, output_of, tenure

HEADER = "id,lower,upper,size\n"
# Seven bytes are live at the peak, but no placement needs less than nine.
AWKWARD = "id,lower,upper,size,offset\nwall,0,2,1,2\na,0,2,3,\nb,0,1,1,\nc,0,1,2,\nd,1,2,3,\n"
TWO_SPACES = "id,lower,upper,size,space\na,0,2,1000,gpu\nb,1,3,500,gpu\nc,2,4,700,gpu\nd,0,4,64,\n"
PAGE = (ROOT / "docs/planner.md").read_text()


def plan(text, *options):
    return tenure("plan", "-", *options, input=text)


def spaces(result):
    return {space["name"]: space for space in json.loads(result.stdout)["spaces"]}


def test_json_has_every_space_when_the_first_does_not_fit():
    result = plan(TWO_SPACES, "--capacity", "GPU=1K", "--capacity", "1kb", "--format", "json")
    assert (result.returncode, json.loads(result.stdout)["fits"]) == (1, False)
    fields = ("required_bytes", "capacity_bytes", "lower_bound_bytes", "status", "peak_buffers")
    assert {name: tuple(space[field] for field in fields) for name, space in spaces(result).items()} == {
        "gpu": (1500, 1024, 1500, "proven-not-to-fit", ["a", "b"]),
        "host": (64, 1000, 64, "fits", ["d"]),
    }


def test_a_proof_is_told_from_a_search_that_ran_out_of_time():
    unsure = plan(AWKWARD, "--capacity", "7", "--time-limit", "0")
    assert unsure.returncode == 1
    assert "no placement was found in time" in unsure.stdout and "the best found" in unsure.stdout
    sure = plan(AWKWARD, "--capacity", "7", "--time-limit", "1m")
    assert sure.returncode == 1
    assert "does not fit (proven): it is 2 bytes short" in sure.stdout and "9 bytes, proven optimal" in sure.stdout


def test_csv_output_is_a_plan_that_can_be_read_back():
    first = plan(TWO_SPACES, "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(first.stdout)))
    assert [row["id"] for row in rows] == ["a", "b", "c", "d"]
    assert [int(row["offset"]) for row in rows] in ([0, 1000, 0, 0], [500, 0, 500, 0])
    again = plan(first.stdout, "--format", "csv", "--capacity", "gpu=1499")
    assert (first.returncode, again.returncode, again.stdout) == (0, 1, first.stdout)
    assert "gpu does not fit (proven): it is 1 byte short" in again.stderr


def test_a_long_search_shows_progress_and_ends_with_its_best():
    draw = random.Random(1).randrange
    rows = "".join(f"{n},{(start := draw(3000))},{start + draw(1, 300)},{draw(1, 10**6)}\n" for n in range(3000))
    result = plan(HEADER + rows, "--time-limit", "1.5s", "--format", "json")
    assert result.returncode == 0
    assert re.search(r"searching, .* host is at [\d,]+ bytes", result.stderr)
    assert spaces(result)["host"]["optimal"] is False


def test_names_stay_text(tmp_path):
    path = tmp_path / "names.csv"
    path.write_bytes(b'id,lower,upper,size,space,alignmnet\n"\x1b[2J\xff""",0,1,8,\x1b]0;x\n')
    text = tenure("plan", path)
    assert "\x1b" not in text.stdout and "\\x1b[2J\\xff" in text.stdout
    assert "'alignmnet' is not used" in text.stderr
    assert spaces(tenure("plan", path, "--format", "json"))["\x1b]0;x"]["peak_buffers"] == ['\x1b[2J\ufffd"']


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (HEADER + "a,0,1,8\na,1,2,8\n", [], "line 3: duplicate id 'a'"),
        (TWO_SPACES, ["--capacity", "npu=1G"], "no buffer is in a space named 'npu'; the file has gpu, host"),
        (TWO_SPACES, ["--capacity", "lots"], "--capacity: "),
        (TWO_SPACES, ["--capacity", "1K", "--capacity", "2K"], "given twice"),
        (TWO_SPACES, ["--time-limit", "soon"], "--time-limit: "),
        (TWO_SPACES, ["--ctx", "4096"], "--ctx applies only to a GGUF model"),
    ],
)
def test_bad_input_gets_one_message(text, options, message):
    result = plan(text, *options)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


def test_the_limits_are_enforced(tmp_path):
    assert "line 2000002: there are more than 2,000,000 buffers" in plan(HEADER + "a,0,1,1\n" * 2_000_001).stderr
    with open(tmp_path / "huge.csv", "wb") as sparse:
        sparse.truncate(1 << 40)
    assert "at most 512.0 MiB" in tenure("plan", sparse.name).stderr


def test_the_page_shows_what_its_examples_are_and_print():
    assert (ROOT / "examples/planner/buffers.csv").read_text() in PAGE
    command, output = re.search(r"^\$ tenure (.*?)\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL).groups()
    assert tenure(*command.split(), cwd=ROOT).stdout == output
    for name in ("reserve", "ggml_graph"):
        assert subprocess.check_output([PROGRAMS / f"planner_{name}"], text=True) == output_of(f"planner/{name}.cpp")
