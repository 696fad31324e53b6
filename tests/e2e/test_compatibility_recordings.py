"""Recordings of real programs, made by a released build, get the report that they got then."""

import re

import pytest
from released import RECORDINGS, RELEASED, lost, pinned, report_facts
from support import report

JAVA_LEAK = RELEASED / "recordings" / "onnxruntime-java-leak.tenure"


def lost_from(recording, result):
    return lost(pinned(recording.with_suffix(".txt")), report_facts(result))


@pytest.mark.parametrize("listing", sorted(RELEASED.glob("recordings/*.txt")), ids=lambda path: path.stem)
def test_a_released_recording_gets_its_report(listing):
    recording = listing.with_suffix(".tenure")
    assert lost_from(recording, report(recording)) == []


def test_each_recording_is_pinned_and_names_no_machine():
    assert RECORDINGS
    for recording in RECORDINGS:
        assert pinned(recording.with_suffix(".txt"))
        assert re.findall(rb"/(?:home|root|work|tmp)/[ -~]*", recording.read_bytes()) == []
        assert [process["host"] for process in report(recording)["processes"]] == ["example"]


@pytest.mark.parametrize(
    "change",
    [
        lambda result: result.update(verdict="growing"),
        lambda result: result["findings"].pop(0),
        lambda result: result["findings"].append(result["findings"][0] | {"type": "malloc"}),
        lambda result: result["findings"][0].update(live_bytes=1),
        lambda result: result["findings"][0].update(advice=""),
        lambda result: result["findings"][0]["site"].update(line=1),
        lambda result: result["processes"][0]["parts"].update(unexplained=1),
    ],
)
def test_each_kind_of_change_is_seen(change):
    result = report(JAVA_LEAK)
    change(result)
    assert lost_from(JAVA_LEAK, result)


def test_a_recording_that_is_read_only_in_part_is_seen(tmp_path):
    whole = JAVA_LEAK.read_bytes()
    (tmp_path / "cut.tenure").write_bytes(whole[:-100])
    assert lost_from(JAVA_LEAK, report(tmp_path / "cut.tenure"))


def test_a_report_may_say_more():
    result = report(JAVA_LEAK)
    result["findings"][0].update(holders=[], advice="Other words.")
    result["findings"].append(result["findings"][0] | {"kind": "peak"})
    result["processes"][0]["parts"]["new_part"] = 0
    assert lost_from(JAVA_LEAK, result) == []
