"""The HTML pages, in a real browser with no network."""

import re

import pytest
from browsing import box, chromium, colliding_labels, cut_off, text_sizes
from gguf_models import SHAPES, write_model
from made_recordings import HOSTILE, HOSTILE_SHOWN, MIB, SCOPE, Recording, Series, hostile, leak, service, steady
from playwright.sync_api import expect
from support import ROOT, tenure
from test_python_programs import python


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def show(browser, tmp_path):
    """Opens what a command writes. The test fails on any request, dialog or console message."""
    path, trouble = tmp_path / "page.html", []
    page = browser.new_page(offline=True, viewport={"width": 1200, "height": 2000})
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(str(what)))
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))

    def open_page(*arguments, status=0):
        result = tenure(*arguments, "--format", "html", "-o", path)
        assert result.returncode == status, result.stderr
        assert path.stat().st_size <= 5_000_000
        page.goto(path.as_uri())
        assert trouble == []
        return page

    yield open_page
    page.close()
    assert trouble == []


def test_zoom_search_and_choose_a_range(show, tmp_path):
    page = show("report", service(leak(), leak("embed", 20, rate=20), steady()).save(tmp_path))
    summary = page.locator("#flame-summary")
    expect(page.locator("h1")).to_contain_text("2 sites leaked")
    assert page.locator("h2").all_inner_texts()[:3] == ["Findings", "Where the memory is", "Who allocated it"]
    expect(box(page, "load")).to_have_count(0)
    expect(page.locator(".flame .leak")).to_contain_text(["embed", "OrtValue", "rerank", "OrtValue"])
    expect(page.locator(".flame .own")).to_contain_text(["main", "handle"])

    page.get_by_label("Measure").select_option(index=0)
    expect(summary).to_have_text("Live at 9.9 s: 337.0 MiB")
    expect(page.locator("#sites td:last-child")).to_have_text(["198.0 MiB", "99.0 MiB", "40.0 MiB"])
    narrow = box(page, "rerank").bounding_box()["width"]
    box(page, "rerank").click()
    assert box(page, "rerank").bounding_box()["width"] == pytest.approx(narrow * 337 / 99, rel=0.01)
    expect(box(page, "embed")).to_have_count(0)
    page.get_by_role("button", name="Reset zoom").click()

    page.get_by_label("Search").fill("EMBED")
    expect(summary).to_contain_text("198.0 MiB matches")
    expect(page.locator("#flame .match")).to_contain_text(["embed"])
    page.get_by_label("Search").fill("")

    page.get_by_label("Measure").select_option(index=1)
    two, six = (page.locator("#timeline").get_by_text(f"{n} s", exact=True).bounding_box() for n in (2, 6))
    page.mouse.move(two["x"] + two["width"] / 2, two["y"] - 50)
    page.mouse.down()
    page.mouse.move(six["x"] + six["width"] / 2, six["y"] - 50)
    page.mouse.up()
    expect(summary).to_have_text("Grew from 2.0 s to 6.0 s: 120.0 MiB")


def test_models_on_demand_have_a_table(show, tmp_path):
    program = (
        "import tenure\nmodels = tenure.Models('30M', name='tenants')\nnames = ['<b>a', 'b']\n"
        "for name in names: models.add(name, lambda: 1, size='20M')\n"
        "for name in names[:1] * 3 + names[1:]:\n  with models.lease(name): pass"
    )
    python("-c", program, TENURE_RECORD=tmp_path / "recording")
    rows = show("report", tmp_path / "recording").locator("#residency tr")
    expect(rows.nth(1)).to_contain_text("20.0 MiB of 30.0 MiB")
    expect(rows.nth(2).locator("td")).to_have_text(
        ["\u2514 <b>a", "0 B", "20.0 MiB", "20.0 MiB", "2", "1", "1", "1", "0"]
    )


def test_by_keyboard_alone(show, tmp_path):
    page = show("report", service(leak(), leak("embed", 20, rate=20)).save(tmp_path))

    def tab_to(target):
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("node => node === document.activeElement"):
                return
        pytest.fail("it cannot be reached with Tab")

    tab_to(page.get_by_label("From", exact=True))
    for key in ("Home", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#flame-summary")).to_have_text("Grew from 0.1 s to 9.9 s: 294.0 MiB")
    tab_to(box(page, "all"))
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(box(page, "rerank")).to_be_focused()
    expect(box(page, "embed")).to_have_count(0)
    page.keyboard.press("Escape")
    expect(box(page, "embed")).to_be_visible()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_contrast(show, tmp_path, scheme):
    page = show("report", service(leak(), steady()).save(tmp_path))
    page.emulate_media(color_scheme=scheme)
    page.get_by_label("Measure").select_option(index=0)

    def luminance(selector, style):
        colour = page.locator(selector).first.evaluate(f"node => getComputedStyle(node).{style}")
        channels = [((int(value) / 255 + 0.055) / 1.055) ** 2.4 for value in re.findall(r"\d+", colour)]
        return 0.05 + sum(weight * value for weight, value in zip((0.2126, 0.7152, 0.0722), channels, strict=True))

    assert (luminance("body", "backgroundColor") < 0.2) == (scheme == "dark")
    boxes = [(f".flame .{kind}",) * 2 for kind in ("leak", "own", "kind")]
    for text, ground in [("h2", "body"), ("article .faint", "article"), ("article .tag", "article"), *boxes]:
        darker, lighter = sorted((luminance(text, "color"), luminance(ground, "backgroundColor")))
        assert lighter / darker >= 4.5, text


def test_devices_scopes_holders_and_processes(show, tmp_path):
    scopes = [Series("", lambda _: (2, MIB), subject=SCOPE, scope=path) for path in ("model", "model/cache")]
    made = service(Series("cuMemAlloc", lambda _: (1, 64 * MIB), steady().stack, space="cuda:0"), *scopes)
    made.incident("held-after-close", "weights", MIB, steady().stack, "context", "session").save(tmp_path)
    page = show("report", service(steady(), pid=7, command=["other"]).save(tmp_path))
    expect(page.locator("#timeline h3")).to_have_text(["Resident memory", "Memory on cuda:0"])
    expect(page.locator("#scopes td:first-child")).to_contain_text(["model", "cache"])
    expect(page.locator("#scopes li")).to_contain_text(['"context"', '"session"'])
    page.get_by_label("Process").select_option(index=1)
    expect(page.locator("#flame-summary")).to_contain_text("40.0 MiB")
    expect(page.locator("#scopes")).to_have_count(0)


def test_the_workers_of_one_recording_share_a_finding(show, tmp_path):
    for pid in (1, 2, 3):
        service(leak(), pid=pid).save(tmp_path)
    assert tenure("report", tmp_path).stdout.startswith("Verdict: leak. 1 site leaked")
    expect(show("report", tmp_path).locator("#findings .tag")).to_have_text(["leak in 3 of 3 processes"])


def test_source_lines_come_only_from_source_files(show, tmp_path):
    (tmp_path / "app.py").write_text("".join(f"line {n} <b>\n" for n in range(1, 20)))
    (tmp_path / "notes.txt").write_text("private\n" * 20)
    (tmp_path / "link.py").symlink_to("notes.txt")
    others = [leak(name, file=str(tmp_path / name)) for name in ("notes.txt", "link.py")]
    recording = service(leak(file="/built/elsewhere/app.py"), *others).save(tmp_path / "recording")
    page = show("report", recording, "--source", tmp_path)
    expect(page.locator("#findings .blamed")).to_have_text(["11line 11 <b>"])
    assert "private" not in page.content()
    assert "line 11" not in show("report", recording, "--source", tmp_path, "--no-source").content()


def test_a_clean_an_empty_and_a_crowded_run(show, tmp_path):
    expect(show("report", service(steady()).save(tmp_path / "clean")).locator(".verdict")).to_contain_text("Steady")
    expect(show("report", Recording().save(tmp_path / "empty")).locator(".verdict")).to_contain_text("Too short")
    crowd = (Series("T", lambda _: (1, MIB), [(f"{n}{'<' * 400}", "app.py", n)]) for n in range(3072))
    page = show("report", Recording().add(*crowd).run(samples=2).save(tmp_path / "crowded"))
    expect(page.locator("#flame-summary")).to_contain_text("3.0 GiB")
    expect(box(page, r"[\d,]+ smaller stacks")).to_be_visible()


def test_hostile_text_stays_text(show, tmp_path):
    page = show("report", hostile(tmp_path / "one"), hostile(tmp_path / "two", pid=2))
    for place in ("header", "#findings", "#timeline", "#flame", "#scopes"):
        expect(page.locator(place)).to_contain_text(HOSTILE_SHOWN)
    assert page.locator("img").count() == 0
    buffers = tmp_path / "<img src=x>.csv"
    name = b'"' + HOSTILE.replace(b'"', b'""') + b'"'
    buffers.write_bytes(b"id,lower,upper,size\n" + name + b",0,1,64\n")
    expect(show("plan", buffers).locator("table")).to_contain_text(HOSTILE_SHOWN)
    assert page.locator("img").count() == 0


def test_a_packing(show):
    page = show("plan", ROOT / "examples/planner/buffers.csv", "--capacity", "npu=3M", status=1)
    expect(page.locator("h1")).to_contain_text("npu does not fit")
    canvas, detail = page.locator("canvas").first, page.get_by_role("status").first
    size = canvas.bounding_box()
    canvas.hover(position={"x": size["width"] * 0.35, "y": size["height"] / 2})
    expect(detail).to_contain_text("conv1: 3.1 MiB")
    pictures = {canvas.evaluate("node => node.toDataURL()")}
    page.get_by_role("button", name="Zoom in").first.click()
    pictures.add(canvas.evaluate("node => node.toDataURL()"))
    page.get_by_label("Search").first.fill("pool")
    expect(detail).to_contain_text("pool1: 784.0 KiB")
    assert len(pictures | {canvas.evaluate("node => node.toDataURL()")}) == 3


def test_a_models_bars(show, tmp_path):
    model = write_model(tmp_path / "llama3-8b.gguf", SHAPES["llama3-8b"])
    page = show("plan", model, "--ctx", "32k", "--device", "cuda0=6G", status=1)
    expect(page.locator("h1")).to_contain_text("does not fit: cuda0 is")
    device = page.locator(".device", has_text="cuda0").first
    expect(device).to_contain_text("short")
    room, _, cache, _ = (device.locator(".bar > div").nth(n).bounding_box()["width"] for n in range(4))
    assert cache / room == pytest.approx(4 / 6, rel=0.01)
    expect(page.locator("h2").last).to_contain_text("It would fit with")


def crowded_service(folder, seconds):
    """With every section and table of the page, and the long names and large figures that strain them."""
    name = "com.example.search.embedding.SentenceEmbeddingServiceImplementation.computeEmbeddings"
    tensors = Series("ai.onnxruntime.OnnxTensor", lambda _: (1_234_567, 900 * MIB), [(name, "Service.java", 120)])
    device = Series("cuMemAlloc", lambda _: (1, 1000 * MIB), steady().stack, space="cuda:0")
    scopes = [
        Series("", lambda _: (1_234_567, 900 * MIB, 0, 0, 0, 1000 * MIB, 1010 * MIB), subject=SCOPE, scope=path)
        for path in ("model", "model/attention-key-value-cache")
    ]
    service(steady(), pid=7, command=["python3", name]).save(folder)
    return service(leak(name), tensors, device, *scopes, seconds=seconds).save(folder)


@pytest.mark.parametrize("width", [390, 768, 1280])
def test_at_any_width_no_text_is_under_10_px_and_nothing_is_cut_off(show, tmp_path, width):
    model = write_model(tmp_path / "llama3-8b.gguf", SHAPES["llama3-8b"])
    pages = [
        *((["report", crowded_service(tmp_path / str(n), n)], 0, "0 MiB|0 GiB") for n in (8, 4800, 600_000)),
        (["plan", ROOT / "examples/planner/buffers.csv"], 0, "Offset"),
        (["plan", model, "--ctx", "32k", "--device", "cuda0=6G"], 1, "KV cache"),
    ]
    for command, status, label in pages:
        page = show(*command, status=status)
        page.set_viewport_size({"width": width, "height": 900})
        sizes = text_sizes(page)
        assert any(re.search(label, text) for text in sizes)
        assert {text: size for text, size in sizes.items() if size < 10} == {}
        assert cut_off(page) == colliding_labels(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("width", [390, 768])
def test_a_packings_labels_keep_their_size(show, width):
    page = show("plan", ROOT / "examples/planner/buffers.csv")
    page.set_viewport_size({"width": width, "height": 900})
    page.get_by_role("button", name="Reset zoom").first.click()
    drawn_size = """canvas => {
      const pen = canvas.getContext("2d");
      return parseFloat(pen.font) * pen.getTransform().a * canvas.clientWidth / canvas.width;
    }"""
    assert page.locator("canvas").first.evaluate(drawn_size) >= 10


def test_the_tables_that_ignore_the_range_say_so(show, tmp_path):
    made = service(leak(), Series("", lambda _: (2, MIB), subject=SCOPE, scope="model"))
    for exited, moment in ((True, "At the end of the run"), (False, "At the newest sample")):
        page = show("report", made.save(tmp_path, exited))
        for card in ("#objects", "#scopes"):
            expect(page.locator(card)).to_contain_text(f"{moment}, whatever range is chosen")


def test_the_largest_sites_say_how_many_more_there_are(show, tmp_path):
    page = show("report", service(*(steady(f"load{n}", n * MIB) for n in range(1, 121))).save(tmp_path))
    sites, names = page.locator("#sites"), page.locator("#sites td:first-child")
    expect(names).to_have_count(8)
    expect(sites).to_contain_text("and 112 smaller sites, with 6.2 GiB")
    sites.get_by_role("button", name="Show 100 more").click()
    expect(sites).to_contain_text("and 12 smaller sites, with 78.0 MiB")
    sites.get_by_role("button", name="Show all").click()
    expect(names).to_have_count(120)
    expect(sites).not_to_contain_text("smaller")


def test_a_search_points_to_matches_that_are_out_of_sight(show, tmp_path):
    library = Series("OrtValue", leak().at, [("infer", "/site-packages/onnxruntime/capi.py", 1), *leak().stack])
    device = Series("cuMemAlloc", lambda _: (1, 64 * MIB), [("upload", "app.py", 7)], space="cuda:0")
    page = show("report", service(library, leak("embed", 20), steady(), device).save(tmp_path))
    box(page, "rerank").click()
    for name, hint, button in (
        ("embed", "66.0 MiB matches outside the zoom", "Zoom out"),
        ("infer", "66.0 MiB matches in library frames, which are hidden", "Show all frames"),
        ("load (app.py:5)", "40.0 MiB matches but did not grow", "Show what is live"),
        ("upload", "64.0 MiB matches in cuda:0", "Show cuda:0"),
    ):
        page.get_by_label("Search").fill(name)
        expect(page.locator("#unseen span")).to_have_text([re.compile(hint)])
        expect(page.locator("#graph .match")).to_have_count(0)
        page.get_by_role("button", name=button).click()
        expect(page.locator("#graph .match")).to_contain_text([name])
        expect(page.locator("#unseen")).to_be_empty()


def test_a_search_for_a_caller_lists_the_sites_below_it(show, tmp_path):
    page = show("report", service(leak(), leak("embed", 20, rate=20), steady()).save(tmp_path))
    page.get_by_label("Measure").select_option(index=0)
    page.get_by_label("Search").fill("handle")
    expect(page.locator("#sites td:first-child")).to_have_text([re.compile("^embed"), re.compile("^rerank")])
    expect(page.locator("#flame-summary")).to_contain_text("297.0 MiB matches")


def test_spaces_around_a_search_do_not_count(show, tmp_path):
    page = show("report", service(leak(), leak("embed", 20, rate=20)).save(tmp_path))
    page.get_by_label("Search").press_sequentially(" app.py:20) ")
    expect(page.get_by_label("Search")).to_have_value(" app.py:20) ")
    expect(page.locator("#graph .match")).to_contain_text(["embed"])
    page.get_by_label("Search").fill(" ")
    expect(page.locator("#graph .match")).to_have_count(0)
    page = show("plan", ROOT / "examples/planner/buffers.csv")
    page.get_by_label("Search").first.fill("pool1 ")
    expect(page.get_by_role("status").first).to_contain_text("pool1: 784.0 KiB")


def test_the_process_menu_marks_those_that_leak(show, tmp_path):
    for pid, series in ((1, steady()), (2, leak()), (3, leak()), (4, leak("embed", 20))):
        service(series, pid=pid).save(tmp_path)
    options = show("report", tmp_path).get_by_label("Process").locator("option").all_inner_texts()
    marked = {re.findall(r"\d+", text)[0]: text.startswith("LEAKS") for text in options}
    assert marked == {"1": False, "2": True, "3": True, "4": True}


@pytest.mark.parametrize(("seconds", "middle"), [(130, "1 min 5 s"), (7300, "1 h 1 min"), (604_800, "3 d 12 h 0 min")])
def test_no_two_steps_of_a_slider_read_alike(show, tmp_path, seconds, middle):
    slider = show("report", service(steady(), seconds=seconds).save(tmp_path)).get_by_label("From", exact=True)
    labels = slider.evaluate("""input => Array.from({ length: +input.max + 1 }, (_, step) => {
      input.value = step;
      input.dispatchEvent(new Event("input"));
      return input.nextSibling.textContent;
    })""")
    assert len(set(labels)) == len(labels) == 101
    assert labels[50] == middle


def test_only_a_packing_with_a_capacity_is_said_to_fit(show):
    buffers = ROOT / "examples/planner/buffers.csv"
    page = show("plan", buffers)
    expect(page.locator(".verdict .tag")).to_have_text("Packed")
    expect(page.locator(".verdict")).to_contain_text("No capacity was given")
    assert "fit" not in (page.title() + page.locator("h1").inner_text()).lower()
    expect(show("plan", buffers, "--capacity", "npu=1G").locator("h1")).to_have_text(
        "1 space fits; no capacity was given for 1 more"
    )
    expect(show("plan", buffers, "--capacity", "1G").locator(".verdict .tag")).to_have_text("Fits")
