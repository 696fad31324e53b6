"""The page of tenure serve, left open in a real browser while the recording grows."""

import re
import sys
import time

import pytest
from browsing import box, chromium, cut_off, text_sizes
from made_recordings import MIB, Recording, Series, figure, leak, record, service, steady
from playwright.sync_api import expect
from support import ROOT, TENURE, tenure
from viewing import eventually, running, served


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """The test fails if a script does, or if the page loads a second time."""
    opened, errors, loads = browser.new_page(viewport={"width": 1200, "height": 2000}), [], []
    opened.on("pageerror", lambda error: errors.append(str(error)))
    opened.on("load", lambda _: loads.append(opened.url))
    yield opened
    opened.close()
    assert (errors, len(loads)) == ([], 1)


def advance(made, folder, first, last, exits=False):
    """Appends the samples after second `first`, as the recorder would."""
    written = len(made.data)
    for tenth in range(10 * first + 1, 10 * last + 1):
        made.sample(tenth / 10)
    with (folder / f"{made.pid}.tenure").open("ab") as file:
        file.write(made.data[written:] + (record(9, b"") if exits else b""))


def test_an_open_page_turns_from_steady_to_leak_with_a_real_program(page, tmp_path):
    program, signal, recording = ROOT / "tests/programs/python/late_leak.py", tmp_path / "leak", tmp_path / "recording"
    with running(TENURE, "run", "-o", recording, "--", sys.executable, program, signal):
        eventually(lambda: tenure("report", recording).returncode == 0)
        with served(recording) as address:
            page.goto(f"http://{address}/")
            expect(page.locator(".verdict .tag")).to_have_text("Steady")
            expect(page.locator("#freshness .tag")).to_have_text("Live")
            signal.touch()
            expect(page.locator(".verdict .tag")).to_have_text("Leak", timeout=90_000)
            expect(page.locator("#findings .blamed").first).to_contain_text("kept.append")
            expect(page).to_have_title(re.compile("^Leak"))


def test_newer_data_keeps_range_zoom_search_and_focus(page, tmp_path):
    made = service(leak(), leak("embed", 20, rate=20))
    with served(made.save(tmp_path, exited=False)) as address:
        page.goto(f"http://{address}/")
        summary, search = page.locator("#flame-summary"), page.get_by_label("Search")
        page.get_by_label("From", exact=True).fill("20")
        page.get_by_label("To", exact=True).fill("60")
        page.get_by_text("Whole stack").first.click()
        box(page, "rerank").click()
        search.press_sequentially("rank")
        search.press("Home")
        page.set_viewport_size({"width": 1200, "height": 500})
        scrolled = page.evaluate("scrollTo(0, 600), scrollY")

        advance(made, tmp_path, 10, 20)
        expect(page.locator(".verdict")).to_contain_text("20.0 s")
        expect(summary).to_have_text("Grew from 2.0 s to 6.0 s: 120.0 MiB; 40.0 MiB matches the search")
        expect(box(page, "embed")).to_have_count(0)
        expect(page.locator("#graph .match")).to_contain_text(["rerank"])
        expect(page.locator("details[open]")).to_have_count(1)
        assert page.evaluate("scrollY") == scrolled == 600
        page.keyboard.type("re")
        expect(search).to_have_value("rerank")

        # A range that reaches the newest sample follows it.
        page.get_by_label("To", exact=True).press("End")
        expect(summary).to_contain_text("Grew from 2.0 s to 20.0 s: 540.0 MiB")
        advance(made, tmp_path, 20, 23)
        expect(summary).to_contain_text("Grew from 2.0 s to 23.0 s: 630.0 MiB")


def test_a_range_stays_while_the_timeline_is_thinned(page, tmp_path):
    made = service(leak())
    with served(made.save(tmp_path, exited=False)) as address:
        page.goto(f"http://{address}/")
        page.get_by_label("From", exact=True).fill("23")
        page.get_by_label("To", exact=True).fill("67")
        # The nearest points, which are 0.3 s and then 0.5 s apart.
        for first, last, shown in ((10, 60, "2.4 s to 6.6 s"), (60, 110, "2.5 s to 6.5 s")):
            advance(made, tmp_path, first, last)
            expect(page.locator("#flame-summary")).to_contain_text(f"Grew from {shown}")


def test_a_drag_outlives_an_update(page, tmp_path):
    made = service(leak())
    with served(made.save(tmp_path, exited=False)) as address:
        page.goto(f"http://{address}/")

        def point_at(second):
            label = page.locator("#timeline text").get_by_text(f"{second} s", exact=True).bounding_box()
            page.mouse.move(label["x"] + label["width"] / 2, label["y"] - 50)

        point_at(2)
        page.mouse.down()
        advance(made, tmp_path, 10, 12)
        expect(page.locator(".verdict")).to_contain_text("12.0 s")
        point_at(6)
        page.mouse.up()
        expect(page.locator("#flame-summary")).to_have_text("Grew from 2.0 s to 6.0 s: 40.0 MiB")


@pytest.mark.parametrize(("chooses", "shown"), [(False, "rerank"), (True, "load")])
def test_the_page_turns_to_a_process_that_leaks_unless_the_reader_chose_one(page, tmp_path, chooses, shown):
    late = Series("OrtValue", lambda now: leak().at(max(0, now - 10)), leak().stack)
    small = service(late, steady("start", MIB), pid=2)
    service(steady(), pid=1).save(tmp_path)
    with served(small.save(tmp_path, exited=False)) as address:
        page.goto(f"http://{address}/")
        if chooses:
            page.get_by_label("Process").select_option(index=0)
        advance(small, tmp_path, 10, 40)
        expect(page.locator("#processes option").first).to_contain_text("LEAKS")
        expect(page.locator("#sites td:first-child").first).to_contain_text(shown)


def test_the_page_says_how_old_its_data_is_and_why(page, tmp_path):
    made, folder = service(steady(), start=time.time() - 3610), tmp_path / "recording"
    freshness = page.locator("#freshness")
    page.clock.set_system_time(time.time() + 86400)  # the reader's clock is wrong
    page.set_viewport_size({"width": 390, "height": 800})
    with served(made.save(folder, exited=False)) as address:
        page.goto(f"http://{address}/")
        expect(freshness).to_contain_text(re.compile(r"Stale The newest sample is 6\d\.\d min old"))
        colours = "nodes => new Set(nodes.map((node) => getComputedStyle(node).color)).size"
        assert page.locator(".verdict .tag, footer").evaluate_all(colours) == 1, "an old verdict must not be green"
        assert min(text_sizes(page).values()) >= 10 and cut_off(page) == []
        folder.rename(tmp_path / "moved")
        expect(freshness).to_contain_text(re.compile("Not updating.*503: cannot read"))
        (tmp_path / "moved").rename(folder)
        advance(made, folder, 10, 11, exits=True)
        expect(freshness).to_contain_text(re.compile("Ended.*The recording has ended"))
    expect(freshness).to_contain_text(re.compile("Not updating.*does not answer"))


def test_a_recording_with_a_long_interval_is_not_stale_between_samples(page, tmp_path):
    made = Recording(start=time.time() - 3900).add(figure("resident", lambda _: MIB)).run(3600, samples=6)
    with served(made.save(tmp_path, exited=False)) as address:
        page.goto(f"http://{address}/")
        expect(page.locator("#freshness")).to_contain_text(re.compile(r"Live The newest sample is \d\.\d min old"))
