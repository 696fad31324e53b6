"""A gRPC detector keeps a small crop of each OpenCV frame, and with it the frame."""

# needs: field
# kind: leak
# holder: held tracks
# bytes: 100 x 1.5M

from concurrent.futures import ThreadPoolExecutor

import cv2
import grpc
import load
import numpy


class Detector:
    def __init__(self):
        self.tracks = []

    def detect(self, jpeg, context):
        image = cv2.imdecode(numpy.frombuffer(jpeg, numpy.uint8), cv2.IMREAD_COLOR)
        frame = cv2.resize(image, (1024, 512))  # GUILTY
        face = frame[100:116, 100:116]
        self.tracks.append(face.copy() if load.HEALTHY else face)
        return b"1 face"


detector = Detector()
server = grpc.server(ThreadPoolExecutor(2))
methods = {"Detect": grpc.unary_unary_rpc_method_handler(detector.detect)}
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Detector", methods)])
port = server.add_insecure_port("127.0.0.1:0")
server.start()
photo = cv2.imencode(".jpg", numpy.full((480, 640, 3), 128, numpy.uint8))[1].tobytes()
with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
    load.run(100, lambda request: channel.unary_unary("/Detector/Detect")(photo))
server.stop(None).wait()
