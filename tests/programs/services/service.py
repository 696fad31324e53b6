"""See service.c."""

import os
import sys
import threading
import time

import numpy
import onnxruntime

LARGE, SMALL = 1 << 16, 64
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
warm = [numpy.ones(LARGE, numpy.float32) for _ in range(200)]
kept = []
served = failed = longest = 0


def infer(length):
    global failed
    (output,) = session.run(None, {"x": numpy.ones(length, numpy.float32)})  # inferred
    failed += int(output[0] != 2)
    return output


def serve(mode):
    global served, longest
    last = due = time.monotonic()
    rounds = 0
    while True:
        time.sleep(0.002)
        infer(SMALL)
        served += 1
        now = time.monotonic()
        longest, last = max(longest, now - last), now
        if now < due:
            continue
        due = now + 0.05
        if mode == "leak" and rounds < 2000:
            kept.append(infer(LARGE))
        if mode == "turnover":
            warm[rounds % len(warm)] = numpy.ones(LARGE, numpy.float32)
        rounds += 1


threads = [threading.Thread(target=serve, args=(mode,)) for mode in (sys.argv[2], "steady")]
for thread in threads:
    thread.start()
for _ in sys.stdin:
    print(served, failed + sum(not thread.is_alive() for thread in threads), int(longest * 1e6), flush=True)
    longest = 0
os._exit(0)
