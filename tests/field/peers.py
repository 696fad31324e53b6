"""Scores tenure, memray, async-profiler and heaptrack on the faulty twins, by one rule.

A tool's stacks are added up by their innermost line in the program's own file. Any of its views can earn a column:
  ran     In one of two tries, the program ended well and the tool's output could be read
  memory  Some line, or failing a line some allocating function, has at least half the true bytes
  line    The guilty line has more than any other line, and at least a tenth of the true bytes
  top 3   The guilty line is among the three largest lines, with however few bytes
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from pairs import Pair, build
from peer_tools import TOOLS, Tool, View
from run import choose, needs_of, row, write_models
from score import Truth, read_truth
from support import MIB

COLUMNS = ("ran", "memory", "line", "top 3")


def by_line(view: View) -> Counter[int]:
    sizes: Counter[int] = Counter()
    for stack in view:
        if stack.line and stack.size:
            sizes[stack.line] += stack.size
    return sizes


def earned(truth: Truth, view: View) -> set[str]:
    sizes: Counter[int | str] = Counter()
    for stack in view:
        sizes[stack.line or stack.allocator] += stack.size
    largest = [line for line, _ in by_line(view).most_common(3)]
    marks = {
        "ran": True,
        "memory": max(sizes.values(), default=0) >= truth.least_bytes / 2,
        "line": largest[:1] == [truth.line] and sizes[truth.line] >= truth.least_bytes / 10,
        "top 3": truth.line in largest,
    }
    return {column for column in COLUMNS if marks[column]}


def judge(pair: Pair, tool: Tool, folder: Path, tries: int = 2) -> set[str]:
    truth = read_truth(pair.source)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        views = tool.views(pair, folder)
    except (OSError, RuntimeError, subprocess.SubprocessError) as error:
        row(pair.name, ["-"] * len(COLUMNS), f"{tool.name}: did not run")
        print(error, file=sys.stderr)
        return judge(pair, tool, folder, tries - 1) if tries > 1 else set()
    marks = set().union(*(earned(truth, view) for view in views))
    best = by_line(max(views, key=lambda view: len(earned(truth, view))))
    shown = ", ".join(f"{size / MIB:.1f} MiB at {line}" for line, size in best.most_common(3)) or "no line"
    remark = f"{tool.name}: {shown}; truth: {truth.least_bytes / MIB:.0f} MiB at {truth.line}"
    row(pair.name, ["yes" if column in marks else "-" for column in COLUMNS], remark)
    return marks


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./dev field peers", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="a pair, a language, or `quick`; by default all pairs")
    parser.add_argument("--tool", action="append", choices=[tool.name for tool in TOOLS], help="by default all")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave what the tools wrote in DIR")
    parser.add_argument("--needs", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()

    pairs = choose(parser, options.names)
    tools = [tool for tool in TOOLS if not options.tool or tool.name in options.tool]
    runs = [(pair, tool) for pair in pairs for tool in tools if pair.language in tool.languages]
    if options.needs:
        print(*needs_of(pairs), *sorted({tool.needs(pair) for pair, tool in runs}))
        return 0

    write_models(pairs)
    row("", list(COLUMNS))
    results: dict[str, list[set[str]]] = {}
    for pair, tool in runs:
        build(pair)
        with tempfile.TemporaryDirectory() as scratch:
            marks = judge(pair, tool, (options.keep or Path(scratch)).resolve() / tool.name / pair.name)
        results.setdefault(f"{pair.language}, {tool.name}", []).append(marks)
    print()
    for name, group in results.items():
        row(name, [f"{sum(column in marks for marks in group)}/{len(group)}" for column in COLUMNS])
    return 0


if __name__ == "__main__":
    sys.exit(main())
