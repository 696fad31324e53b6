"""malloc, new and mmap, with no engine in sight."""

import os
import subprocess

import pytest
from pythons import VERSIONS, prefix_of
from support import MIB, PROGRAMS, ROOT, line_of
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
    assert [(one["kind"], one["type"]) for one in watched.report["findings"]] == [("growing", "thread_stacks")]
    watched.assert_explained()
    (process,) = watched.report["processes"]
    assert process["bytes_per_thread"] == pytest.approx(MIB / 2, rel=0.25)
    assert process["parts"]["thread_stacks"] > 20 * MIB


@pytest.mark.parametrize("version", VERSIONS)
def test_python_layouts_match_each_versions_headers(version):
    minor = int(version[1:3])
    frame = "PyFrameObject" if minor == 10 else "_PyInterpreterFrame"
    fields = {
        "thread_frame": ("PyThreadState", {10: "frame", 11: "cframe", 12: "cframe"}.get(minor, "current_frame")),
        "c_frame_current": ("_PyCFrame", "current_frame") if minor in (11, 12) else None,
        "frame_previous": (frame, "f_back" if minor == 10 else "previous"),
        "frame_code": (frame, "f_executable" if minor >= 13 else "f_code"),
        "frame_position": (frame, {10: "f_lasti", 11: "prev_instr", 12: "prev_instr"}.get(minor, "instr_ptr")),
        "frame_owner": (frame, "owner") if minor >= 12 else None,
        "code_file": ("PyCodeObject", "co_filename"),
        "code_name": ("PyCodeObject", "co_name" if minor == 10 else "co_qualname"),
        "code_instructions": ("PyCodeObject", "co_code_adaptive") if minor > 10 else None,
        "frame_locals": (frame, "f_localsplus" if minor == 10 else "localsplus"),
        "code_first_line": ("PyCodeObject", "co_firstlineno"),
        "code_lines": ("PyCodeObject", "co_linetable"),
        "frame_copy": (frame, "tlbc_index") if version == "314t" else None,
        "code_copies": ("PyCodeObject", "co_tlbc") if version == "314t" else None,
        "object_type()": ("PyObject", "ob_type"),
        "object_length()": ("PyASCIIObject", "length"),
        "text_state()": ("PyASCIIObject", "state"),
        "bytes_data()": ("PyBytesObject", "ob_sval"),
    }
    values = {name: f"offsetof({place[0]}, {place[1]})" for name, place in fields.items() if place}
    values |= {"ascii_text": "sizeof(PyASCIIObject)", "compact_text": "sizeof(PyCompactUnicodeObject)"}
    values |= {"minor": "PY_MINOR_VERSION", "free_threaded": str(version.endswith("t")).lower()}
    header = {10: "frameobject.h", 14: "internal/pycore_interpframe_structs.h"}.get(minor, "internal/pycore_frame.h")
    source = [
        "#define Py_BUILD_CORE",
        "#include <Python.h>",
        f"#include <{header}>",
        '#include "runtimes/python/layout.hpp"',
        *(
            f"static_assert(tenure::runtimes::python::kPythonLayouts[{VERSIONS.index(version)}].{name} == {value});"
            for name, value in values.items()
        ),
    ]
    includes = [f"-I{prefix_of(version)}/include/python3.{version[1:]}", f"-I{ROOT}/src"]
    command = ["c++", "-std=c++20", "-fsyntax-only", "-fpermissive", "-w", *includes, "-xc++", "-"]
    subprocess.run(command, input="\n".join(source), text=True, check=True)
