"""A model that needs no download: the sine of each of its inputs."""

from onnx import TensorProto, helper

x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n"]) for name in "xy")
graph = helper.make_graph([helper.make_node("Sin", ["x"], ["y"])], "sine", [x], [y])
MODEL: bytes = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]).SerializeToString()
