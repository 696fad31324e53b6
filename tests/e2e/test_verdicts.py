"""The verdict, on the shapes that memory draws and on what tenure could not see."""

import json
import sys

import pytest
import shapes
from djl_support import TORCH
from made_recordings import Recording, Series, figure, leak, service, steady
from support import MIB, PROGRAMS, line_of, report, tenure
from watching import SOURCES, watch

DAY = 86_400


def test_native_shapes(tmp_path):
    """The bounds are those that docs/contributing/benchmarks.md states, as far as one run of these can show them."""
    faults = shapes.truths()
    reports = shapes.reports(list(faults), tmp_path)
    wrong = {name: one["verdict"] for name, one in reports.items() if (one["verdict"] in shapes.ALARMS) != faults[name]}
    assert len(faults) >= 40
    assert sum(faults[name] for name in wrong) <= sum(faults.values()) / 20, wrong
    assert [name for name in wrong if not faults[name]] == []
    for name, fate in (("one_peak", "was freed again"), ("one_step", "has stayed")):
        (peak,) = (finding for finding in reports[name]["findings"] if finding["kind"] == "peak")
        assert peak["site"]["line"] == line_of(SOURCES / "shapes.c", f"// {name}") and fate in peak["detail"]


@pytest.mark.parametrize("hours", [24, 3])
def test_a_leak_that_starts_on_the_last_of_30_days(tmp_path, hours):
    def late(seconds):
        count = 40 + max(0, seconds - 30 * DAY + hours * 3600) // 300
        return count, count * MIB

    made = Recording().add(Series("OrtValue", late, leak().stack), steady()).run(30 * DAY, 8640)
    assert [finding["kind"] for finding in report(made.save(tmp_path))["findings"]] == ["leak"]


def test_a_buffer_that_doubles_is_named_whichever_sample_meets_a_copy(tmp_path):
    def capacity(seconds):
        return 1 << int(1 + 20 * seconds).bit_length()

    def filled(seconds):
        return (5 + 20 * seconds) * MIB

    for copying in range(15, 30):

        def blocks(seconds, copying=copying):
            return (
                (2, 1.5 * capacity(seconds) * MIB) if round(10 * seconds) == copying else (1, capacity(seconds) * MIB)
            )

        parts = (figure(name, filled) for name in ("resident", "surveyed resident", "malloc live"))
        made = Recording().add(Series("malloc", blocks, leak().stack), *parts).run(6, 60)
        found = report(made.save(tmp_path))["findings"]
        assert [(one["kind"], one["site"]["line"]) for one in found] == [("leak", 11)], copying


@pytest.mark.parametrize(("shape", "verdict"), [("held", "growing"), ("quick_load", "too-short")])
@pytest.mark.parametrize("way", ["static", "cleared"])
def test_a_child_without_the_agent_is_never_called_steady(tmp_path, way, shape, verdict):
    child = f"{PROGRAMS}/static_shapes" if way == "static" else f"env -i {PROGRAMS}/shapes"
    watched = watch(tmp_path, "sh", "-c", f"{child} {shape}; true")
    assert watched.report["verdict"] == verdict, watched.stderr
    assert "Only its size was seen" in " ".join(watched.stderr.split())


def test_a_recording_that_stops_early_is_not_called_steady(tmp_path):
    program = "import resource, time\ntime.sleep(2.4)\nresource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))\ntime.sleep(5)"
    watched = watch(tmp_path, sys.executable, "-c", program)
    assert (watched.status, watched.report["verdict"]) == (0, "too-short"), watched.stderr


CONVOLUTIONS = """
import time, torch
torch.set_num_threads(1)
layer = torch.nn.Conv2d(16, 16, 3)
with torch.no_grad():
    for side in range(200):
        layer(torch.ones(2, 16, 20 + side // 20, 20 + side % 20))
        time.sleep(0.03)
"""


def test_an_engines_known_cache_is_no_leak_and_no_reason_to_pause(tmp_path):
    watched = watch(tmp_path, TORCH / "bin/python", "-c", CONVOLUTIONS)
    assert watched.report["verdict"] == "steady", watched.stderr
    assert "oneDNN" in watched.findings("filling")[0]["advice"]
    assert watched.findings("filling")[0]["holders"] == []


@pytest.mark.parametrize(
    ("freed", "surveyed", "verdict"), [(9.6, 9.8, "steady"), (9.0, 9.0, "steady"), (7.0, 9.8, "retained")]
)
def test_what_exit_frees_into_malloc_is_not_retained(tmp_path, freed, surveyed, verdict):
    """The resident memory does not fall. A late survey alone is no sign of exit."""
    blocks = Series("malloc", lambda now: (60_000, 60 * MIB) if now < freed else (0, 0), steady().stack)
    parts = {
        "resident": lambda _: 250 * MIB,
        "surveyed resident": lambda _: 250 * MIB,
        "malloc live": lambda now: (90 if now < surveyed else 30) * MIB,
        "malloc free": lambda now: (4 if now < surveyed else 64) * MIB,
    }
    found = report(Recording().add(blocks, *(figure(*part) for part in parts.items())).run().save(tmp_path))
    assert found["verdict"] == verdict
    assert found["processes"][0]["parts"]["malloc_free"] == (4 if verdict == "steady" else 64) * MIB


@pytest.mark.parametrize(("rate", "is_growing"), [(6, False), (30, True)])
def test_free_memory_in_malloc_must_rise_far_to_be_growing(tmp_path, rate, is_growing):
    def rising(start):
        return lambda now: (start + rate * now) * MIB

    starts = {"resident": 30, "surveyed resident": 30, "anonymous": 20, "malloc free": 0}
    made = Recording().add(*(figure(name, rising(start)) for name, start in starts.items())).run()
    assert (report(made.save(tmp_path))["verdict"] == "growing") == is_growing


WORKERS = """
import os, time
shared = bytearray(b"1") * (120 << 20)
for _ in range(%d):
    if os.fork() == 0:
        kept = []
        for _ in range(%d):
            kept.append(bytearray(b"1") * %d)
            time.sleep(0.02)
        os._exit(0)
    %s
"""


def test_workers_that_live_briefly_leak_together(tmp_path):
    watched = watch(tmp_path, sys.executable, "-c", WORKERS % (4, 65, MIB, "os.wait()"))
    (found,) = watched.findings("leak")
    assert found["site"]["line"] == 8 and len(found["processes"]) >= 3


@pytest.mark.parametrize("pause", [0, 0.5])
def test_pages_that_workers_share_count_once(tmp_path, pause):
    """The pause lets a survey see the parent before it shares anything. It then waits, and is not surveyed again."""
    program = WORKERS.replace("os._exit(0)", "raise SystemExit").replace("<< 20)", f"<< 20); time.sleep({pause})")
    program = program % (3, 170, MIB // 16, "") + "os.wait(); os.wait(); os.wait()"
    whole = watch(tmp_path, sys.executable, "-c", program).report
    assert sum(process["resident_bytes"] for process in whole["processes"]) > 350 * MIB
    assert 100 * MIB < whole["proportional_bytes"] < 230 * MIB


def test_looking_for_holders_leaves_shared_pages_shared(tmp_path):
    program = WORKERS.replace("os._exit(0)", "print(open('/proc/self/smaps_rollup').read(), flush=True); os._exit(0)")
    watched = watch(tmp_path, sys.executable, "-c", program % (1, 300, MIB // 8, "os.wait()"))
    assert watched.findings("leak")[0]["holders"], watched.stderr
    assert int(watched.stdout.partition("Shared_Dirty:")[2].split()[0]) << 10 >= 120 * MIB


def resident(size):
    return Recording().add(figure("resident", lambda _: size * MIB)).run()


def with_idle_malloc(size):
    parts = {"resident": size, "surveyed resident": size, "malloc free": size / 2}
    return Recording().add(*(figure(name, lambda _, part=part: part * MIB) for name, part in parts.items())).run()


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        (lambda: service(leak()), lambda: resident(55), "fixed"),
        (lambda: service(leak()), lambda: resident(150), "not-fixed"),
        (lambda: resident(100), lambda: resident(110), "clean"),
        (lambda: resident(100), lambda: resident(489), "more-memory"),
        (lambda: resident(500), lambda: with_idle_malloc(185), "fixed"),
    ],
)
def test_diff_weighs_the_memory(tmp_path, before, after, outcome):
    result = tenure("diff", before().save(tmp_path / "before"), after().save(tmp_path / "after"), "--format", "json")
    assert json.loads(result.stdout)["outcome"] == outcome
