"""What ONNX Runtime's Python values and its sessions hold, each byte once."""

import sys

import numpy
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import save
from support import MIB, PROGRAMS, line_of
from watching import SOURCES, is_recorded, watch

VALUES = SOURCES / "python" / "ort_values.py"
TABLE = 24 * MIB


def objects(watched, type):
    return [one for one in watched.report["processes"][0]["objects"] if one["type"] == type]


def test_each_way_to_a_value_in_python_counts_its_memory_once(tmp_path, onnx_models):
    watched = watch(tmp_path, sys.executable, VALUES, onnx_models, "keep")
    assert watched.status == 0, watched.stderr
    ways = "with_values", "view_of_value", "asked_twice", "bound_to_value", "from_numpy", "from_output", "run_async"
    leaks = {leak["site"]["line"]: leak for leak in watched.findings("leak") if leak["type"] == "OrtValue"}
    size = 20 * 65536 * 4
    assert {line: (one["live_count"], one["live_bytes"], one["borrowed_bytes"]) for line, one in leaks.items()} == {
        line_of(VALUES, f"# {way}"): (20, size, size if way == "from_numpy" else 0) for way in ways
    }
    assert leaks[line_of(VALUES, "# run_async")]["stack"][0]["function"] == "(handed over to another thread)"


def test_values_that_python_drops_are_gone(tmp_path, onnx_models):
    watched = watch(tmp_path, sys.executable, VALUES, onnx_models, "drop")
    assert (watched.status, watched.findings("leak"), objects(watched, "OrtValue")) == (0, [], [])


def write_model(path, table):
    """Its file is tiny, since the engine computes the table as it loads, or else maps it from a second file."""
    nodes = [helper.make_node("Cast", ["x"], ["ids"], to=TensorProto.INT64)]
    if table == "computed":
        nodes.append(helper.make_node("ConstantOfShape", ["rows"], ["table"]))
        constant = helper.make_tensor("rows", TensorProto.INT64, [1], [TABLE // 4])
    else:
        constant = numpy_helper.from_array(numpy.ones(TABLE // 4, numpy.float32), "table")
    nodes.append(helper.make_node("Gather", ["table", "ids"], ["y"]))
    save(path, nodes, helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n"]), [constant])
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="table.bin")
    assert path.stat().st_size < 1000
    return path


@pytest.mark.parametrize("language", ["python", "c"])
@pytest.mark.parametrize(("table", "options"), [("computed", ()), ("computed", ("--pool",)), ("mapped", ())])
def test_a_session_has_the_bytes_that_loading_it_kept(tmp_path, language, table, options):
    source = SOURCES / ("python/ort_sessions.py" if language == "python" else "ort_sessions.c")
    program = (sys.executable, source) if language == "python" else (PROGRAMS / "ort_sessions",)
    watched = watch(tmp_path, *program, write_model(tmp_path / "model.onnx", table), options=options)
    assert watched.status == 0, watched.stderr
    (leak,) = watched.findings("leak")
    assert (leak["type"], leak["accuracy"]) == ("OrtSession", "declared")
    assert leak["site"]["line"] == line_of(source, " session")
    assert TABLE <= leak["live_bytes"] / leak["live_count"] <= TABLE + 2 * MIB
    assert not is_recorded(tmp_path, "table.bin")
    watched.assert_explained()
