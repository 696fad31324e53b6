"""Writes the ONNX and GGUF models of the pairs into the given folder, unless this script already has."""

import sys
from pathlib import Path

from onnx import TensorProto, helper
from onnx_models import save, write_models
from tiny_llama import write_tiny_llama


def write_folded(path: Path) -> None:
    """A file of a few hundred bytes, whose table of 32 MiB the engine computes while it loads."""
    nodes = [
        helper.make_node(
            "ConstantOfShape", ["rows"], ["table"], value=helper.make_tensor("", TensorProto.FLOAT, [1], [1])
        ),
        helper.make_node("Cast", ["x"], ["ids"], to=TensorProto.INT64),
        helper.make_node("Gather", ["table", "ids"], ["y"]),
    ]
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n"])
    save(path, nodes, output, [helper.make_tensor("rows", TensorProto.INT64, [1], [8 << 20])])


def write_sum(path: Path) -> None:
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, [1])
    save(path, [helper.make_node("ReduceSum", ["x"], ["y"])], output, [])


if __name__ == "__main__":
    folder, script = Path(sys.argv[1]), Path(__file__).read_text()
    stamp = folder / "models.stamp"
    if not stamp.exists() or stamp.read_text() != script:
        folder.mkdir(parents=True, exist_ok=True)
        write_models(folder)
        write_folded(folder / "folded.onnx")
        write_sum(folder / "sum.onnx")
        write_tiny_llama(folder / "chat.gguf", layers=4, width=512)  # 44 MiB; its cache takes 8 KiB for each token
        stamp.write_text(script)
