"""What was released keeps working: the C ABI can only grow, and a version 1 recording gets its report."""

import c_abi
import pytest
from support import MIB, ROOT, report

FIXTURES = ROOT / "tests" / "fixtures"
RELEASED = (FIXTURES / "c-abi.txt").read_text().splitlines()


def sizes(facts):
    return {words[1]: int(words[2]) for words in map(str.split, facts) if words[0] == "struct"}


def breaks(released, built):
    old, new = sizes(released), sizes(built)
    found = [f"gone or changed: {fact}" for fact in released if fact not in built and not fact.startswith("struct")]
    found += [f"smaller: {name}" for name in old if new.get(name, 0) < old[name]]
    # An older caller leaves anything in padding, and its `size` cannot tell that it lacks such a field.
    added = (fact for fact in built if fact.startswith("field") and fact not in released)
    return found + [f"in old padding: {fact}" for fact in added if int(fact.split()[2]) < old.get(fact.split()[1], 0)]


def test_the_c_abi_has_all_that_was_released():
    assert breaks(RELEASED, c_abi.describe()) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("symbol tenure_close", ""),
        ("constant TENURE_HELD 1", "constant TENURE_HELD 3"),
        ("struct tenure_usage 40", "struct tenure_usage 32"),
        ("field tenure_usage 8 uint64_t live_count", "field tenure_usage 8 uint32_t live_count"),
        ("struct tenure_usage 40", "struct tenure_usage 40\nfield tenure_usage 4 uint32_t flags"),
    ],
)
def test_each_kind_of_break_is_seen(old, new):
    assert breaks(RELEASED, list(filter(None, "\n".join(RELEASED).replace(old, new).splitlines())))


def test_growth_is_no_break():
    more = ["symbol tenure_new", "struct tenure_usage 48", "field tenure_usage 40 uint64_t more"]
    assert breaks(RELEASED, RELEASED + more) == []


def test_a_version_1_recording_gets_its_report():
    result = report(FIXTURES / "version-1.tenure")
    assert result["verdict"] == "leak"
    assert [(one["kind"], one["type"], one["live_bytes"], one["site"]["line"]) for one in result["findings"]] == [
        ("leak", "OrtValue", 11 * MIB, 11),
        ("held-after-close", "buffer", 4096, 22),
        ("engine-cache", "OrtSession", 130 * MIB, 22),
    ]
    (process,) = result["processes"]
    assert (process["pid"], process["resident_bytes"], process["parts"]["unexplained"]) == (4711, 500 * MIB, 173 * MIB)
