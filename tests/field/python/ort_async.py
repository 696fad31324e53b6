"""The engine's own threads make the outputs of run_async, and finished futures stay in a set."""

# needs: venv
# kind: leak
# holder: held IN_FLIGHT
# bytes: 150 x 1M

import asyncio

import load
import numpy
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 2
options.add_session_config_entry("session.intra_op.allow_spinning", "0")
SESSION = onnxruntime.InferenceSession(load.MODELS / "scale.onnx", options)
FEATURES = numpy.ones(1 << 18, numpy.float32)
IN_FLIGHT = set()


def finish(outputs, future, error):
    future.get_loop().call_soon_threadsafe(future.set_result, outputs)


async def handle(request):
    future = asyncio.get_running_loop().create_future()
    IN_FLIGHT.add(future)
    if load.HEALTHY:
        future.add_done_callback(IN_FLIGHT.discard)
    SESSION.run_async(["y"], {"x": FEATURES}, finish, future)  # GUILTY
    assert (await future)[0][0] == 2


asyncio.run(load.run_async(150, handle))
