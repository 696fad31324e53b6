import numpy
import onnxruntime
from tiny_model import MODEL

session = onnxruntime.InferenceSession(MODEL)
for count in (1 << 24, 1 << 10):
    try:
        (output,) = session.run(None, {"x": numpy.zeros(count, numpy.float32)})
        print("served", output.size)
    except Exception as error:
        print("refused:", str(error).partition("tenure: ")[2].splitlines()[0])
