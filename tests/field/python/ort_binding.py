"""Outputs of an I/O binding wait in a table for a client that fetches them, and are never taken out."""

# needs: venv
# kind: leak
# holder: held RESULTS
# bytes: 150 x 1M

import load
import numpy
import onnxruntime

SESSION = onnxruntime.InferenceSession(load.MODELS / "scale.onnx")
FEATURES = numpy.ones(1 << 18, numpy.float32)
RESULTS = {}


def submit(job):
    binding = SESSION.io_binding()
    binding.bind_cpu_input("x", FEATURES)
    binding.bind_output("y")
    # One line, since the run makes the memory and get_outputs makes the value that owns it.
    RESULTS[job] = SESSION.run_with_iobinding(binding) or binding.get_outputs()[0]  # GUILTY


def fetch(job):
    result = RESULTS.pop(job) if load.HEALTHY else RESULTS[job]
    return float(result.numpy()[0])


def handle(job):
    submit(job)
    assert fetch(job) == 2


load.run(150, handle)
