"""Runs an operator that takes scratch space in a parallel loop, under ever smaller budgets."""

import numpy
import onnxruntime
import tenure
from onnx import TensorProto, helper

TOKENS, HEADS, WIDTH = 512, 4, 256

feed = {name: numpy.ones((1, TOKENS, WIDTH), numpy.float16) for name in "qkv"}
feed |= {"last": numpy.array([TOKENS - 1], numpy.int32), "total": numpy.array(TOKENS, numpy.int32)}
inputs = [
    helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
    for name, value in feed.items()
]
outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT16, None) for name in ("y", "keys", "values")]
node = helper.make_node(
    "GroupQueryAttention",
    ["q", "k", "v", "", "", "last", "total"],
    [output.name for output in outputs],
    domain="com.microsoft",
    num_heads=HEADS,
    kv_num_heads=HEADS,
)
versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
model = helper.make_model(helper.make_graph([node], "attention", inputs, outputs), ir_version=8, opset_imports=versions)

onnxruntime.set_default_logger_severity(4)
scope = tenure.Scope("engine")
options = tenure.pool_onnxruntime(scope)
options.intra_op_num_threads = 3
session = onnxruntime.InferenceSession(model.SerializeToString(), options)
expected = session.run(None, feed)[0].copy()
peak = scope.usage().peak_bytes
for cut in range(0, 2 << 20, 128 << 10):
    scope.set_budget(peak - cut)
    try:
        print(f"{cut}:", "same" if numpy.array_equal(session.run(None, feed)[0], expected) else "different")
    except Exception as error:
        print(f"{cut}:", "refused" if "out of host memory" in str(error) else error)
