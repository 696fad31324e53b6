import numpy
import onnxruntime
import tenure
from tiny_model import MODEL

with tenure.Scope("ranker", budget="32M") as ranker:
    session = onnxruntime.InferenceSession(MODEL, tenure.pool_onnxruntime(ranker))
    outputs = session.run(None, {"x": numpy.zeros(1 << 20, numpy.float32)})
    print(ranker.live_bytes)
    del session, outputs
    print(ranker.live_bytes)
