"""The field suite's scorer, on made-up reports, and the truths that its pairs state."""

import pytest
from pairs import all_pairs
from score import COLUMNS, read_truth, score, size
from support import MIB, ROOT

SOURCE = """\
// kind: leak or duplicate-model
// holder: held CACHE
// bytes: 100 x 1M
make(); // GUILTY
"""
STEADY = {"verdict": "steady", "findings": []}


def frame(line, file="/srv/App.java"):
    return {"function": "App.make", "file": file, "line": line}


def holder(name, state="held", live_bytes=MIB):
    return {"state": state, "live_bytes": live_bytes, "path": [{"type": "java.util.HashMap", "name": name}]}


def finding(**changes):
    right = {"kind": "leak", "site": frame(4), "stack": [], "live_bytes": 100 * MIB, "holders": [holder("App.CACHE")]}
    return right | changes


@pytest.fixture
def misses(tmp_path):
    def columns(*findings, healthy=STEADY, source=SOURCE):
        (tmp_path / "App.java").write_text(source)
        marks = score(read_truth(tmp_path / "App.java"), {"verdict": "leak", "findings": list(findings)}, healthy)
        return {column for column in COLUMNS if not marks[column]}

    return columns


@pytest.mark.parametrize(
    ("changes", "missed"),
    [
        ({}, ""),
        ({"kind": "duplicate-model"}, ""),
        ({"kind": "uncollected"}, "found line holder bytes few"),
        ({"site": frame(5)}, "line"),
        ({"site": frame(4, "MyApp.java")}, "line"),
        ({"site": None}, "line"),
        ({"site": frame(9, "Library.java"), "stack": [frame(9, "Library.java"), frame(4)]}, "line"),
        ({"holders": []}, "holder"),
        ({"holders": [holder("App.CACHE_KEYS")]}, "holder"),
        ({"holders": [holder("App.CACHE", "uncollected")]}, "holder"),
        ({"holders": [holder("App.CACHE"), holder("App.OTHER", live_bytes=2 * MIB)]}, "holder"),
        ({"live_bytes": 81 * MIB}, ""),
        ({"live_bytes": 79 * MIB}, "bytes"),
        ({"live_bytes": 121 * MIB}, "bytes"),
    ],
)
def test_each_mistake_costs_its_own_column(misses, changes, missed):
    assert misses(finding(**changes)) == set(missed.split())


def test_an_empty_report_earns_only_calm(misses):
    assert misses() == set(COLUMNS) - {"calm"}


def test_the_finding_at_the_true_line_is_judged_and_a_third_is_too_many(misses):
    elsewhere = finding(site=frame(9))
    assert misses(elsewhere, finding(live_bytes=MIB)) == {"bytes"}
    assert misses(finding(live_bytes=MIB), finding()) == set()
    assert misses(elsewhere, elsewhere, finding()) == {"few"}


def test_a_shared_line_counts_only_with_the_guilty_caller(misses):
    source = SOURCE + "leak(); // CALLER\ncache();\n"
    assert misses(finding(stack=[frame(4), frame(5)]), source=source) == set()
    assert misses(finding(stack=[frame(4), frame(6)]), source=source) == {"line"}


def test_lost_memory_needs_no_path(misses):
    source = SOURCE.replace("held CACHE", "lost")
    assert misses(finding(holders=[{"state": "lost", "live_bytes": MIB, "path": []}]), source=source) == set()
    assert misses(finding(), source=source) == {"holder"}


@pytest.mark.parametrize(
    ("verdict", "kinds", "calm"),
    [
        ("retained", ["malloc-retention"], True),
        ("leak", ["leak"], False),
        ("growing", [], False),
        ("too-short", [], False),
        ("steady", ["duplicate-model"], False),
    ],
)
def test_a_healthy_twin_must_be_judged_and_not_accused(misses, verdict, kinds, calm):
    healthy = {"verdict": verdict, "findings": [finding(kind=kind) for kind in kinds]}
    assert misses(finding(), healthy=healthy) == (set() if calm else {"calm"})


def test_an_unclear_truth_is_refused(misses):
    with pytest.raises(ValueError, match="one line GUILTY"):
        misses(source=SOURCE + "again(); // GUILTY\n")
    with pytest.raises(ValueError, match="not a size"):
        size("100 MB")


def test_every_pair_states_its_truth_and_needs_only_what_is_listed():
    deps = ROOT / "scripts/deps"
    listed = {"venv", "field", "field-target", "models/minilm"}
    listed |= {f"conda/{path.stem}" for path in deps.glob("conda/*.txt")}
    listed |= {f"jars/{path.stem}" for path in deps.glob("maven/*.txt")}
    assert len(all_pairs()) >= 30
    for pair in all_pairs():
        truth = read_truth(pair.source)
        assert 0 < truth.least_bytes <= truth.most_bytes < 1536 * MIB, pair.name
        assert {holder.split()[0] for holder in truth.holders} <= {"held", "uncollected", "lost", "unknown"}, pair.name
        assert set(pair.needs) <= listed, pair.name
