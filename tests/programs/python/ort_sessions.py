"""Usage: ort_sessions.py MODEL. Keeps 6 sessions, and drops as many."""

import sys
import time

import onnxruntime

onnxruntime.disable_telemetry_events()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
kept = []
for _ in range(6):
    onnxruntime.InferenceSession(sys.argv[1], options)
    kept.append(onnxruntime.InferenceSession(sys.argv[1], options))  # session
    time.sleep(0.4)
