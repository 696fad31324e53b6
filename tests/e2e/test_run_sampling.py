"""malloc, new and mmap, with no engine in sight."""

import os
import subprocess
import sys

import pytest
from support import CACHE, MIB, PROGRAMS, ROOT, line_of
from watching import SOURCES, watch

PROGRAM = PROGRAMS / "allocating_program"


@pytest.mark.parametrize(
    ("how", "allocator"),
    [
        *((how, "") for how in ("malloc", "new", "aligned", "mmap")),
        *(("new", allocator) for allocator in ("libjemalloc.so.2", "libtcmalloc_minimal.so.4")),
    ],
)
def test_15_mb_a_second_amid_churn(tmp_path, how, allocator):
    leak = watch(tmp_path, PROGRAM, how, env={**os.environ, "LD_PRELOAD": allocator}).only_leak()
    assert leak["site"]["line"] == line_of(SOURCES / "allocating_program.cpp", f"// {how}")
    assert (leak["type"], leak["accuracy"]) == ("mmap" if how == "mmap" else "malloc", "sampled")
    # About 115 samples, so this is nearly five standard deviations.
    assert leak["live_bytes"] == pytest.approx(60e6, rel=0.45)


@pytest.mark.parametrize("scenario", ["churn", "cache", "fragment-trimmed"])
def test_churn_a_cache_that_fills_early_and_a_trimmed_heap_are_steady(tmp_path, scenario):
    watched = watch(tmp_path, PROGRAM, scenario)
    watched.assert_no_leak()
    assert watched.report["verdict"] == "steady"


def test_glibc_holding_free_pages(tmp_path):
    watched = watch(tmp_path, PROGRAM, "fragment")
    watched.assert_no_leak()
    (retention,) = watched.report["findings"]
    assert (watched.report["verdict"], retention["kind"]) == ("retained", "malloc-retention")
    assert retention["live_bytes"] == pytest.approx(0.99 * 20_000 * 8000, rel=0.05)


def test_growth_that_follows_the_number_of_threads(tmp_path):
    watched = watch(tmp_path, PROGRAM, "threads")
    watched.assert_no_leak()
    (process,) = watched.report["processes"]
    assert process["bytes_per_thread"] == pytest.approx(MIB / 2, rel=0.25)
    assert process["parts"]["thread_stacks"] > 20 * MIB


@pytest.mark.parametrize("minor", [10, 11, 12, 13])
def test_python_layouts_match_each_versions_headers(minor):
    prefix = (
        sys.base_prefix
        if minor == sys.version_info.minor
        else CACHE / "conda" / ("torch" if minor == 11 else f"python3{minor}")
    )
    frame = "PyFrameObject" if minor == 10 else "_PyInterpreterFrame"
    fields = {
        "thread_frame": ("PyThreadState", {10: "frame", 13: "current_frame"}.get(minor, "cframe")),
        "c_frame_current": ("_PyCFrame", "current_frame") if minor in (11, 12) else None,
        "frame_previous": (frame, "f_back" if minor == 10 else "previous"),
        "frame_code": (frame, "f_executable" if minor == 13 else "f_code"),
        "frame_position": (frame, {10: "f_lasti", 13: "instr_ptr"}.get(minor, "prev_instr")),
        "frame_owner": (frame, "owner") if minor >= 12 else None,
        "code_file": ("PyCodeObject", "co_filename"),
        "code_name": ("PyCodeObject", "co_name" if minor == 10 else "co_qualname"),
        "code_instructions": ("PyCodeObject", "co_code_adaptive") if minor > 10 else None,
    }
    values = {name: f"offsetof({place[0]}, {place[1]})" for name, place in fields.items() if place}
    values |= {"ascii_text": "sizeof(PyASCIIObject)", "compact_text": "sizeof(PyCompactUnicodeObject)"}
    source = [
        "#define Py_BUILD_CORE",
        "#include <Python.h>",
        "#include <frameobject.h>" if minor == 10 else "#include <internal/pycore_frame.h>",
        '#include "runtimes/python/layout.hpp"',
        *(
            f"static_assert(tenure::runtimes::python::kPythonLayouts[{minor - 10}].{name} == {value});"
            for name, value in values.items()
        ),
    ]
    includes = [f"-I{prefix}/include/python3.{minor}", f"-I{ROOT}/src"]
    command = ["c++", "-std=c++20", "-fsyntax-only", "-fpermissive", "-w", *includes, "-xc++", "-"]
    subprocess.run(command, input="\n".join(source), text=True, check=True)
