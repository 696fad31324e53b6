"""`tenure plan MODEL.onnx`. The benchmark compares more models with real processes."""

import json
import os
import re
import subprocess
import sys

import numpy
import onnx
import pytest
from gguf_models import assert_examples_hold, plan, refusal
from onnx import TensorProto, helper, numpy_helper
from support import CACHE, MIB, MINILM, ROOT

ENGINE = ["--engine", CACHE / "conda/onnxruntime", "--time-limit", "80s"]
NO_ENGINE = ["--engine", "none"]
WEIGHT_BYTES = 4 * 256 * 256


def model_of(nodes, weights=(), sides=("batch", "length", 256), output=TensorProto.FLOAT):
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, sides)]
    graph = helper.make_graph(nodes, "g", inputs, [helper.make_tensor_value_info("y", output, None)], weights)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def chain():
    """Three tensors of the input's size are alive at once, and the input."""
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["a"]),
        helper.make_node("Softmax", ["a"], ["b"]),
        helper.make_node("Max", ["a", "b"], ["c"]),
        helper.make_node("ReduceSum", ["c"], ["y"]),
    ]
    return model_of(nodes, [numpy_helper.from_array(numpy.ones((256, 256), "f4"), "w")])


def saved(path, model, **options):
    onnx.save(model, path, **options)
    return path


def with_external(path, **entries):
    model = chain()
    weight = model.graph.initializer[0]
    weight.ClearField("raw_data")
    weight.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        weight.external_data.add(key=key, value=str(value))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def host(answer):
    return answer["spaces"][0]


def real_peak(model, shapes):
    command = [sys.executable, ROOT / "bench/model/serve_onnx.py", model, json.dumps(shapes)]
    return int(subprocess.check_output(command))


def test_a_real_model_is_near_a_real_processs_peak():
    model = MINILM / "model.onnx"
    peak = real_peak(model, dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], [2, 512]))
    probed, computed = (plan(model, "--shape", "2x512", *engine) for engine in (ENGINE, NO_ENGINE))
    assert (probed["method"], computed["method"]) == ("probe", "computed")
    assert host(probed)["required_bytes"] == pytest.approx(peak, rel=0.15)
    assert host(computed)["required_bytes"] == pytest.approx(peak, rel=0.3)
    stored = sum(numpy_helper.to_array(weight).nbytes for weight in onnx.load(model).graph.initializer)
    assert host(computed)["parts"]["weights"] == pytest.approx(stored, rel=1e-4)
    assert host(probed)["parts"]["weights"] < probed["load_peak_bytes"] < host(probed)["required_bytes"]


def test_each_remedy_fits_when_it_is_probed_anew(tmp_path):
    model = saved(tmp_path / "m.onnx", chain())
    asked = plan(model, "--shape", "8x4096x256", *ENGINE)
    assert host(asked)["required_bytes"] > asked["first_run_peak_bytes"] + 60 * MIB
    room = ["--device", f"host={asked['first_run_peak_bytes'] + 35 * MIB}"]
    remedies = plan(model, "--shape", "8x4096x256", *ENGINE, *room)["remedies"]
    assert [remedy["kind"] for remedy in remedies] == ["mem-pattern", "pool", "batch", "length"]
    for remedy in remedies:
        assert plan(model, *remedy["flags"].split(), *ENGINE, *room)["fits"] is True, remedy["summary"]


def test_tokens_vary_unless_the_model_or_the_user_says_otherwise(tmp_path):
    def grown(rows, *options):
        """Looks tokens up, and then makes a result that is as long as their sum."""
        nodes = [
            helper.make_node("Gather", ["table", "x"], ["lengths"]),
            helper.make_node("ReduceSum", ["lengths", "first"], ["length"], keepdims=0),
            helper.make_node("ConstantOfShape", ["length"], ["y"], value=helper.make_tensor("one", 1, [1], [1])),
        ]
        tables = {"table": numpy.arange(rows) * 1000, "first": numpy.array([1])}
        model = model_of(nodes, [numpy_helper.from_array(value, name) for name, value in tables.items()], [1, 200])
        model.graph.input[0].type.tensor_type.elem_type = TensorProto.INT64
        answer = plan(saved(tmp_path / "m.onnx", model), *ENGINE, *options)
        assert answer["method"] == "probe" and "made up" in answer["notes"][-1]
        return host(answer)["parts"]["compute"]

    assert max(grown(2), grown(101, "--fill", "x=1")) < 10 * MIB < 30 * MIB < grown(101)


def test_a_hungry_run_is_stopped_at_a_limit(tmp_path):
    answer = plan(saved(tmp_path / "m.onnx", chain()), "--shape", "1x1000000x256", "--device", "host=1M", *ENGINE)
    assert (answer["fits"], answer["accuracy"]["compute"]) == (False, "at least")
    assert 256 * MIB < host(answer)["required_bytes"] < 4 * 1_000_000 * 256 * 4


def test_javas_jar_and_pythons_package_are_engines(tmp_path):
    model = saved(tmp_path / "m.onnx", chain())
    assert plan(model, "--engine", CACHE / "jars/onnxruntime")["method"] == "probe"
    found = plan(model, env={"VIRTUAL_ENV": sys.prefix})
    assert (found["method"], found["engine"].startswith(sys.prefix)) == ("probe", True)
    assert plan(model, "--engine", CACHE / "conda/onnxruntime-old")["method"] == "probe"


def test_an_engine_that_hangs_or_refuses_gives_the_computed_answer(tmp_path):
    scalars = [helper.make_tensor_value_info(name, kind, []) for name, kind in (("i", 7), ("go", 9), ("v", 1))]
    steps = [helper.make_node("Identity", ["go"], ["on"]), helper.make_node("Neg", ["v"], ["next"])]
    results = [helper.make_tensor_value_info(name, kind, []) for name, kind in (("on", 9), ("next", 1))]
    loop = helper.make_node("Loop", ["", "yes", "x"], ["y"], body=helper.make_graph(steps, "body", scalars, results))
    endless = model_of([loop], [helper.make_tensor("yes", TensorProto.BOOL, [], [True])], sides=[])
    unknown = model_of([helper.make_node("NoSuchStep", ["x"], ["y"])])
    for model, limit, message in ((endless, "1s", "gave no answer within"), (unknown, "80s", "cannot load the file")):
        answer = plan(saved(tmp_path / "m.onnx", model), *ENGINE[:2], "--time-limit", limit)
        assert (answer["method"], answer["fits"], host(answer)["parts"]["compute"]) == ("computed", None, None)
        assert any(message in note for note in answer["notes"]), answer["notes"]


def test_without_an_engine_the_graphs_live_tensors_are_counted_and_doubted(tmp_path):
    model = saved(tmp_path / "m.onnx", chain())
    options = ["--shape", "x=8x4096x256", *NO_ENGINE]
    assert host(plan(model, *options, "--mem-pattern", "off"))["parts"]["compute"] == 4 * 32 * MIB
    verdicts = [plan(model, *options, "--device", f"host={size}")["fits"] for size in ("1G", "300M", "100M")]
    assert verdicts == [True, None, False]


def step(kind, *inputs, **attributes):
    return kind, inputs, attributes


@pytest.mark.parametrize(
    ("kind", "constants", "attributes"),
    [
        step("Conv", numpy.ones((5, 4, 3, 3), "f4"), strides=[2, 3], pads=[1, 0, 1, 2], dilations=[1, 2]),
        step("ConvTranspose", numpy.ones((4, 3, 3, 3), "f4"), strides=[2, 2]),
        step("MaxPool", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
        step("GlobalAveragePool"),
        step("Slice", [-2, 1], [-99, 99], [3, 2], [-3, 2]),
        step("Pad", [0, 0, 1, 2, 0, 0, 3, 4]),
        step("Resize", None, numpy.array([1, 1, 2, 1.5], "f4")),
        step("Tile", [1, 2, 1, 3]),
        step("Expand", [3, 1, 1, 1, 1]),
        step("Gather", [[0, 1], [1, 0], [0, 0]], axis=2),
        step("ReduceMean", axes=[-1, 1], keepdims=0),
        step("MatMul", numpy.ones((30, 7), "f4")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_shapes_are_those_that_onnx_infers(tmp_path, kind, constants, attributes):
    named = {f"c{index}": value for index, value in enumerate(constants)}
    weights = [numpy_helper.from_array(numpy.array(value), name) for name, value in named.items() if value is not None]
    operands = ["x", *("" if value is None else name for name, value in named.items())]
    model = model_of([helper.make_node(kind, operands, ["y"], **attributes)], weights, sides=[2, 4, 20, 30])
    sides = onnx.shape_inference.infer_shapes(model).graph.output[0].type.tensor_type.shape.dim
    answer = plan(saved(tmp_path / "m.onnx", model), *NO_ENGINE, "--mem-pattern", "off")
    assert host(answer)["parts"]["compute"] == 4 * (4800 + numpy.prod([side.dim_value for side in sides]))


def test_weights_are_found_in_constants_branches_and_other_files(tmp_path):
    def branch(name):
        constant = helper.make_node("Constant", [], [name], value=numpy_helper.from_array(numpy.ones(100, "f2")))
        return helper.make_graph([constant], name, [], [helper.make_tensor_value_info(name, 10, [100])])

    model = chain()
    model.graph.node.append(helper.make_node("If", ["x"], ["z"], then_branch=branch("p"), else_branch=branch("q")))
    answer = plan(saved(tmp_path / "model", model), *NO_ENGINE)
    assert answer["weights_by_type"] == {"float32": WEIGHT_BYTES, "float16": 400}
    outside = saved(tmp_path / "m.onnx", chain(), save_as_external_data=True, location="m.data")
    answer = plan(outside, *ENGINE)
    assert (answer["method"], answer["external_bytes"]) == ("probe", WEIGHT_BYTES)
    os.truncate(tmp_path / "m.data", WEIGHT_BYTES - 1024)
    assert "1.0 KiB of its external data is missing" in plan(outside, *ENGINE)["notes"][-1]


@pytest.mark.parametrize("location", ["../w.data", "sub/../../w.data", "{outside}", "link", "folder/w.data"])
def test_external_data_may_not_lead_out_of_the_folder(tmp_path, location):
    outside = tmp_path / "w.data"
    outside.write_bytes(bytes(WEIGHT_BYTES))
    model = with_external(tmp_path / "m/m.onnx", location=location.format(outside=outside))
    (model.parent / "link").symlink_to(outside)
    (model.parent / "folder").symlink_to(tmp_path)
    assert re.search(r"offset \d+: external data at .* leads out of the model's folder", refusal(model))


def test_links_into_one_folder_of_blobs_are_followed(tmp_path):
    blob = with_external(tmp_path / "blobs/1", location="m.data")
    (tmp_path / "blobs/2").write_bytes(bytes(WEIGHT_BYTES))
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/m.onnx").symlink_to(blob)
    (tmp_path / "snapshot/m.data").symlink_to(tmp_path / "blobs/2")
    assert not any("missing" in note for note in plan(tmp_path / "snapshot/m.onnx", *NO_ENGINE)["notes"])


def changed_weight(**fields):
    model = chain()
    model.graph.initializer[0].MergeFrom(TensorProto(**fields))
    return model.SerializeToString()


def field(tag, body):
    length, prefix = len(body), bytearray([tag << 3 | 2])
    while length > 127:
        prefix.append(length & 127 | 128)
        length >>= 7
    return bytes([*prefix, length]) + body


def nested(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(5, field(6, graph)))
    return field(7, graph)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (lambda: chain().SerializeToString()[:100_000], "offset 2: .* cut off"),
        (lambda: b"", "empty"),
        (lambda: b"version 1\noid sha256:0\n", "Git LFS pointer"),
        (lambda: b"\x07\x07", "no protobuf field"),
        (lambda: b"\x08\x08", "no graph"),
        (lambda: changed_weight(dims=[2]), "262144 bytes of data, but its shape makes it 524288"),
        (lambda: changed_weight(dims=[1 << 60]), "limit of 1 PiB"),
        (lambda: changed_weight(dims=[-1]), "negative"),
        (lambda: changed_weight(data_type=99), "element type 99"),
        (lambda: nested(1000), "nested past the limit"),
        (lambda: field(7, field(1, b"") * 2_000_000), "limit of 1,500,000 items"),
        (lambda: b"\x08\x08" * 9_000_000, "limit of 8,000,000 fields"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_refused_with_its_offset(tmp_path, data, message):
    (tmp_path / "m.onnx").write_bytes(data())
    assert re.search(rf"(?=.*m.onnx: offset \d+: ).*{message}", refusal(tmp_path / "m.onnx"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--shape 8x512", "its inputs are x [batch, length, 256]"),
        ("--shape 8x512x128", "is for no input"),
        ("--shape z=8x512x256", "is for no input"),
        ("--shape 8x-1x256", "whole numbers"),
        ("--shape 2000000000x2000000000x256", "limit of 1 PiB"),
        ("--fill z=1", "is for no input"),
        ("--fill x=nan", "an input and a number"),
        ("--ctx 512", "only to a GGUF model or a Hugging Face folder"),
    ],
)
def test_bad_options_are_named(tmp_path, options, message):
    assert message in refusal(saved(tmp_path / "m.onnx", chain()), *options.split())


def test_the_manual_shows_real_output():
    assert_examples_hold(".onnx", MINILM)
