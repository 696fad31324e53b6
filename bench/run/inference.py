"""Usage: inference.py onnxruntime|torch REQUESTS [MODEL]. With ONNX Runtime, `rerank` keeps a view of each output."""

import importlib
import sys
from typing import Any

kept: list[Any] = []


def with_onnxruntime(requests: int) -> None:
    numpy, onnxruntime = importlib.import_module("numpy"), importlib.import_module("onnxruntime")
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(sys.argv[3], options)
    feed = {node.name: numpy.ones((1, 32), numpy.int64) for node in session.get_inputs()}

    def embed() -> None:
        session.run(None, feed)

    def rerank() -> None:
        kept.append(session.run(None, feed)[0][0, 0])

    for _ in range(requests):
        embed()
        rerank()


def with_torch(requests: int) -> None:
    torch = importlib.import_module("torch")
    torch.set_num_threads(1)
    layer = torch.nn.TransformerEncoderLayer(384, 12, 1536, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6).eval()
    with torch.inference_mode():
        for _ in range(requests):
            model(torch.ones(1, 32, 384))


{"onnxruntime": with_onnxruntime, "torch": with_torch}[sys.argv[1]](int(sys.argv[2]))
