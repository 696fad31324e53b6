"""Small ONNX models from x to y, both vectors of floats."""

from pathlib import Path

import onnx
from onnx import TensorProto, helper


def save(path: Path, nodes: list[onnx.NodeProto], output: onnx.ValueInfoProto, constants: list[TensorProto]) -> None:
    vector = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n"])
    graph = helper.make_graph(nodes, path.stem, [vector], [output], constants)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path)


def write_models(folder: Path) -> Path:
    save(
        folder / "scale.onnx",
        [helper.make_node("Mul", ["x", "two"], ["y"])],
        helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n"]),
        [helper.make_tensor("two", TensorProto.FLOAT, [], [2])],
    )
    save(
        folder / "split.onnx",
        [helper.make_node("SplitToSequence", ["x", "chunk"], ["y"])],
        helper.make_tensor_sequence_value_info("y", TensorProto.FLOAT, None),
        [helper.make_tensor("chunk", TensorProto.INT64, [], [2048])],
    )
    steps = ["x", *(f"step{number}" for number in range(400)), "y"]
    save(
        folder / "slow.onnx",
        [helper.make_node("Erf", [source], [target]) for source, target in zip(steps, steps[1:], strict=False)],
        helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n"]),
        [],
    )
    return folder
