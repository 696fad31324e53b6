"""Usage: ort_values.py MODELS keep|drop. Makes 20 values in each way that ONNX Runtime has, and ends with them."""

import os
import queue
import sys
import time

import numpy
import onnxruntime
from onnxruntime import OrtValue

onnxruntime.disable_telemetry_events()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 2
options.add_session_config_entry("session.intra_op.allow_spinning", "0")
session = onnxruntime.InferenceSession(f"{sys.argv[1]}/scale.onnx", options)
features = numpy.ones(65536, numpy.float32)


def bound():
    binding = session.io_binding()
    binding.bind_cpu_input("x", features)
    binding.bind_output("y")
    return binding


def with_values():
    return session.run_with_ort_values(["y"], {"x": OrtValue.ortvalue_from_numpy(features)})  # with_values


def view_of_value():
    (value,) = session.run_with_ort_values(["y"], {"x": OrtValue.ortvalue_from_numpy(features)})  # view_of_value
    return value.numpy()[:4]


def asked_twice():
    binding = bound()
    session.run_with_iobinding(binding)
    first = binding.get_outputs()  # asked_twice
    return first, binding.get_outputs(), binding.get_outputs_as_ortvaluevector()[0]


def bound_to_value():
    binding = bound()
    value = OrtValue.ortvalue_from_shape_and_type(features.shape, numpy.float32)  # bound_to_value
    binding.bind_ortvalue_output("y", value)
    session.run_with_iobinding(binding)
    return binding.get_outputs()


def bound_to_array():
    binding, array = bound(), features.copy()
    binding.bind_output("y", "cpu", 0, numpy.float32, array.shape, array.ctypes.data)
    session.run_with_iobinding(binding)
    return array, binding.get_outputs()


def from_numpy():
    array = features.copy()
    return [OrtValue.ortvalue_from_numpy(array) for _ in range(2)]  # from_numpy


def from_output():
    (output,) = session.run(None, {"x": features})  # from_output
    return OrtValue.ortvalue_from_numpy(output[:1024])


def run_async():
    replies = queue.SimpleQueue()
    session.run_async(["y"], {"x": features}, lambda *reply: replies.put(reply), "mine")  # run_async
    outputs, *rest = replies.get()
    assert (outputs[0][0], rest) == (2, ["mine", ""])
    return outputs


ways = with_values, view_of_value, asked_twice, bound_to_value, bound_to_array, from_numpy, from_output, run_async
kept = {way: [] for way in ways}
for number in range(60):
    for way in ways:
        kept[way].append(way())
        if sys.argv[2] == "drop" or number % 3:
            kept[way].pop()
    time.sleep(0.06)
time.sleep(1)
os._exit(0)
