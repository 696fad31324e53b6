"""The manual agrees with the product. Each library guide's examples are run beside that library's tests."""

import os
import re
import subprocess
import sys

import pytest
from support import BUILD, ROOT, TENURE, report, tenure
from viewing import run_examples

DOCS = ROOT / "docs"
README = ROOT / "README.md"
USERS_PAGES = [README, *sorted(DOCS.glob("*.md"))]
CONTRIBUTORS_PAGES = sorted(DOCS.glob("contributing/*.md"))
PAGES = USERS_PAGES + CONTRIBUTORS_PAGES
OPTION = r"(?<![\w-])--[a-z][a-z-]*"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose(page))
    }


def links(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_resolves():
    broken = [
        f"{page.name}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_users_pages_stay_short():
    assert sum(len(page.read_text().split()) for page in USERS_PAGES) <= 14_000


@pytest.mark.parametrize("pages", [USERS_PAGES, CONTRIBUTORS_PAGES], ids=["users", "contributors"])
def test_each_readme_lists_its_pages(pages):
    (index,) = (page for page in pages if page.name == "README.md")
    assert set(pages) - {target for target, _ in links(index)} == {index}


def test_the_pages_that_the_source_names_exist():
    named = subprocess.check_output(["git", "grep", "-hoE", r"\bdocs/[a-z/-]+\.md"], cwd=ROOT, text=True).split()
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_manual_names_each_command_and_gives_it_only_its_own_options():
    text = "".join(page.read_text() for page in USERS_PAGES)
    for command in re.findall(r"(?m)^  (\w+)  ", tenure("--help").stdout.partition("Subcommands:")[2]):
        uses = re.findall(rf"(?m)\btenure {command}\b(.*?)(?:`| -- | llama-server |$)", text)
        declared = re.findall(OPTION, tenure(command, "--help").stdout)
        assert uses and set(re.findall(OPTION, " ".join(uses))) <= set(declared), command


def test_each_example_of_a_fit_is_of_a_model_that_a_test_makes():
    for example in blocks(DOCS / "fit.md", "console"):
        assert re.match(r"\$ tenure plan .*(\.gguf|\.onnx|Llama-3-8B) ", example)


def test_every_version_in_the_manual_and_the_packages_is_the_commands():
    files = [*PAGES, ROOT / "bindings/java/pom.xml"]
    pattern = r"tenure(?:[-_:]|</artifactId>\s*<version>)(\d+\.\d+\.\d+)"
    found = {version for file in files for version in re.findall(pattern, file.read_text())}
    assert found == {tenure("--version").stdout.split()[1]}


@pytest.fixture(scope="module")
def leak_guide(tmp_path_factory):
    """The folder in which the guide's commands ran, and what they printed."""
    folder = tmp_path_factory.mktemp("guide")
    (folder / "examples").symlink_to(ROOT / "examples")
    path = os.pathsep.join([str(TENURE.parent), os.path.dirname(sys.executable), os.environ["PATH"]])
    script = "".join(blocks(DOCS / "leaks.md", "sh"))
    options = {"cwd": folder, "env": os.environ | {"PATH": path}, "text": True, "timeout": 120}
    printed = subprocess.check_output(["sh", "-ec", script], stderr=subprocess.STDOUT, **options)
    assert run_examples("leaks.md", folder) == 2
    return folder, printed


def names_in(value):
    if isinstance(value, dict):
        return set(value).union(*map(names_in, value.values()))
    return set().union(*map(names_in, value)) if isinstance(value, list) else set()


def test_the_leak_guide_shows_what_its_commands_print(leak_guide):
    folder, printed = leak_guide
    assert [report(folder / name)["verdict"] for name in ("before", "after")] == ["leak", "steady"]

    def without_figures(text):
        return " ".join(re.sub(r"(?<![:\d])\d[\d.,]*( ?(MiB|KiB|s)\b)?", "N", text).split())

    (excerpt,) = blocks(DOCS / "leaks.md", "text")
    for shown in excerpt.split("...\n"):
        assert without_figures(shown) in without_figures(printed)


def test_the_pages_on_reports_hold_for_the_leak_guides_recording(leak_guide):
    folder, _ = leak_guide
    assert run_examples("reports.md", folder) == 1
    explained = set(re.findall(r"`(\w+)`", (DOCS / "reports.md").read_text() + (DOCS / "json.md").read_text()))
    assert names_in(report(folder / "before")) - explained == set()


def test_the_readmes_report_names_the_examples_leaking_line():
    source = (ROOT / "examples/embedding-service/EmbeddingService.java").read_text().splitlines()
    (line,) = re.findall(r" at EmbeddingService.rerank \(EmbeddingService.java:(\d+)\)", README.read_text())
    assert source[int(line) - 1].endswith("// nobody closes this")


def test_the_install_page_names_what_a_build_needs():
    needed = re.findall(r"(?m)^\w\S+$", (ROOT / "scripts/deps/apt/build.txt").read_text())
    assert set(needed) - set(blocks(DOCS / "install.md", "sh")[-1].split()) == {"ccache"}


def test_the_unloading_guide_shows_its_example_and_output():
    example = ROOT / "examples/python/unloading.py"
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    assert blocks(DOCS / "unload.md", "python") == [example.read_text()]
    assert blocks(DOCS / "unload.md", "text") == [
        subprocess.check_output([sys.executable, example], text=True, env=environment)
    ]
