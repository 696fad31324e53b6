"""Inputs from ortvalue_from_numpy are kept by retry callbacks, which nobody removes after a success."""

# needs: venv
# kind: leak
# holder: held RETRIES
# bytes: 150 x 1M

import load
import numpy
from onnxruntime import InferenceSession, OrtValue

SESSION = InferenceSession(load.MODELS / "scale.onnx")
RETRIES = {}


def handle(request):
    features = OrtValue.ortvalue_from_numpy(numpy.full(1 << 18, request, numpy.float32))  # GUILTY

    def attempt():
        return SESSION.run(["y"], {"x": features})[0].mean()

    RETRIES[request] = attempt
    attempt()
    if load.HEALTHY:
        del RETRIES[request]


load.run(150, handle)
