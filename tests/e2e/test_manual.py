"""The manual agrees with the product. Each library guide's examples are run beside that library's tests."""

import os
import re
import subprocess
import sys

import pytest
from support import BUILD, ROOT, TENURE, report, tenure

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
OPTION = r"(?<![\w-])--?[a-z][a-z-]*"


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


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) - {target for target, _ in links(PAGES[0])} == set()


def test_the_pages_that_the_source_names_exist():
    named = subprocess.check_output(["git", "grep", "-hoE", r"\bdocs/[a-z/-]+\.md"], cwd=ROOT, text=True).split()
    assert [name for name in named if not list(DOCS.rglob(os.path.basename(name)))] == []


def test_the_reference_has_each_command_with_exactly_its_options():
    commands = re.findall(r"(?m)^  (\w+)  ", tenure("--help").stdout.partition("Subcommands:")[2])
    sections = dict(re.findall(r"^## tenure (\w+)\n(.*?)(?=^## )", (DOCS / "commands.md").read_text(), re.M | re.S))
    assert list(sections) == commands
    for command, section in sections.items():
        declared = re.findall(r"(?m)^  (-\S+)", tenure(command, "--help").stdout.partition("Examples:")[0])
        listed = re.findall(r"(?m)^\| (`-.*?) \|", section)
        assert {"-h", "--help", *re.findall(OPTION, " ".join(listed))} == set(",".join(declared).split(",")), command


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
    return folder, subprocess.check_output(["sh", "-ec", script], stderr=subprocess.STDOUT, **options)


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
    assert "Outcome: fixed" in printed
    for shown in excerpt.split("...\n"):
        assert without_figures(shown) in without_figures(printed)
    # The same recording serves to check the page on reports.
    explained = set(re.findall(r"`(\w+)`", (DOCS / "reports.md").read_text()))
    assert names_in(report(folder / "before")) - explained == set()


def test_the_readmes_report_names_the_examples_leaking_line():
    source = (ROOT / "examples/embedding-service/EmbeddingService.java").read_text().splitlines()
    (line,) = re.findall(r" at EmbeddingService.rerank \(EmbeddingService.java:(\d+)\)", PAGES[0].read_text())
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
