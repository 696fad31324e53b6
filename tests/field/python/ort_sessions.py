"""A cache of sessions has the customer in its key. The model's file is tiny, and its session is not."""

# needs: venv
# kind: leak or duplicate-model
# holder: held session_for
# bytes: 12 x 32M

import functools

import load
import numpy
import onnxruntime


@functools.cache
def session_for(model, customer=None):
    return onnxruntime.InferenceSession(load.MODELS / model)  # GUILTY


def handle(request):
    session = session_for("folded.onnx") if load.HEALTHY else session_for("folded.onnx", request // 5)
    session.run(["y"], {"x": numpy.arange(16, dtype=numpy.float32)})


load.run(60, handle)
