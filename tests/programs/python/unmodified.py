"""Usage: unmodified.py SCENARIO leak|fixed [MODEL]. Prints how many rounds it ran."""

import sys
import time

ROUNDS = 150
scenario, leaks = sys.argv[1], sys.argv[2] == "leak"
kept = []


def views():
    import numpy
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(sys.argv[3], options)
    feed = {"x": numpy.ones(65536, numpy.float32)}

    def request():
        session.run(None, feed)
        (output,) = session.run(None, feed)  # views
        kept.append(output[:4] if leaks else output[:4].copy())

    return request


def tensors():
    import torch

    layer = torch.nn.Linear(8, 1024)

    @torch.inference_mode()
    def request():
        layer(torch.ones(64, 8)).sum()
        output = layer(torch.ones(64, 8))  # tensors
        kept.append(output if leaks else output.sum().item())

    return request


def größe():
    kept.append(bytearray(400_000 if leaks else 4))  # bytes


request = {"views": views, "tensors": tensors, "bytes": lambda: größe}[scenario]()
for _ in range(ROUNDS):
    request()
    time.sleep(0.02)
print(ROUNDS)
