"""A scorer puts each output of run_with_ort_values in an audit log."""

# needs: venv
# kind: leak
# holder: held audit
# bytes: 150 x 1M

import load
import numpy
import onnxruntime


class Scorer:
    def __init__(self):
        self.session = onnxruntime.InferenceSession(load.MODELS / "scale.onnx")
        self.features = onnxruntime.OrtValue.ortvalue_from_numpy(numpy.ones(1 << 18, numpy.float32))
        self.audit = []

    def score(self, request):
        (scores,) = self.session.run_with_ort_values(["y"], {"x": self.features})  # GUILTY
        self.audit.append((request, float(scores.numpy().max()) if load.HEALTHY else scores))


scorer = Scorer()
load.run(150, scorer.score)
