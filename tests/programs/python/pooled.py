"""pooled.py ENGINE [MODEL] prints "key: value" lines. With SCOPE_BUDGET in the environment it calls the library."""

import gc
import hashlib
import os
import sys

import numpy

scope = None
if "SCOPE_BUDGET" in os.environ:
    import tenure

    scope = tenure.Scope("engine", budget=int(os.environ["SCOPE_BUDGET"]))


def with_onnxruntime():
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    options = tenure.pool_onnxruntime(scope) if scope else onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(sys.argv[2], options)
    return lambda inputs: session.run(None, {"x": inputs})[0]


def with_torch():
    import torch

    earlier = torch.ones(1 << 20)
    if scope:
        tenure.pool_torch(scope)
    del earlier
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 256))
    model.requires_grad_(False)
    return lambda inputs: model(torch.from_numpy(inputs)).numpy()


def answer(key, rows):
    inputs = numpy.linspace(0, 1, rows * 256, dtype=numpy.float32).reshape(rows, 256)
    try:
        print(f"{key}: {hashlib.sha1(infer(inputs).tobytes()).hexdigest()}")
    except Exception as error:
        print(f"refused: {type(error).__name__} {str(error).splitlines()[0]}")


try:
    infer = globals()[f"with_{sys.argv[1]}"]()
except Exception as error:
    sys.exit(print(f"failed: {str(error).splitlines()[0]}"))
answer("large", 16384)
answer("small", 64)

# Outputs that only a collection can free add up to more than any budget of the tests.
gc.set_threshold(1 << 30)
for _ in range(44):
    cycle = [infer(numpy.zeros((1024, 256), numpy.float32))]
    cycle.append(cycle)
print("garbage: collected")
if scope:
    print(f"peak: {scope.usage().peak_bytes}")
