"""serve.py WAY MINILM FOLDER ROUNDSxBATCH|spike|swaps MODEL...

It prints "ready" once the models are loaded, waits for a line, and ends with its figures as JSON.
"""

import importlib
import json
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy

Model = Callable[[int, float], object]  # a batch size, and a length from 0 to 1

way, minilm, folder, task, *names = sys.argv[1:]
tenure: Any = importlib.import_module("tenure") if way == "library" else None
scope = tenure.Scope("engines") if tenure else None


def images(batch: int, length: float) -> Any:
    side = 160 + 32 * round(4 * length)
    return numpy.ones((batch, 3, side, side), numpy.float32)


def onnx_model(name: str) -> Model:
    onnxruntime = importlib.import_module("onnxruntime")
    options = tenure.pool_onnxruntime(scope) if tenure else onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = way != "tcmalloc"
    session = onnxruntime.InferenceSession(minilm if name == "minilm" else f"{folder}/{name}.onnx", options)
    if name != "minilm":
        return lambda batch, length: session.run(None, {"x": images(batch, length)})
    inputs = [each.name for each in session.get_inputs()]
    return lambda batch, length: session.run(
        None, dict.fromkeys(inputs, numpy.ones((batch, 16 + round(240 * length)), numpy.int64))
    )


def torch_model(name: str) -> Model:
    networks = importlib.import_module("networks")
    networks.torch.set_grad_enabled(False)
    if tenure:
        tenure.pool_torch(scope)
    if name == "gpt2":
        gpt2 = networks.Gpt2()
        return lambda batch, length: gpt2.generate(16 + round(240 * length), 4 * batch)
    network = getattr(networks, name)()
    return lambda batch, length: network(networks.torch.from_numpy(images(batch, length)))


def status(key: str) -> int:
    return int(Path("/proc/self/status").read_text().split(f"{key}:")[1].split()[0]) * 1024


def clocks() -> Any:
    return numpy.array([time.monotonic(), time.thread_time(), time.process_time()])


def load(name: str) -> Model:
    engine, network = name.split("-")
    model = (torch_model if engine == "torch" else onnx_model)(network)
    model(1, 0)
    return model


def take_turns(models: list[Model], rounds: int, batch: int) -> dict[str, float]:
    shapes, several = random.Random(0), len(models) > 1
    resident = status("VmRSS")
    started = clocks()
    for turn in range(rounds):
        for model in models:
            model(shapes.randint(1, batch), shapes.random())
        if several and turn == rounds // 2:
            models[0](max(32, 2 * batch), 1)
    wall, own, total = clocks() - started
    # tenure's threads work by the clock, which runs on while others have the core. Alone, this would have taken `own`.
    seconds = own + (total - own) * own / wall
    time.sleep(3 if several else 0)
    return {"seconds": seconds, "unscaled": total, "loaded": resident, "peak": status("VmHWM"), "idle": status("VmRSS")}


def resident_after_light_traffic(model: Model) -> int:
    end = time.monotonic() + 3
    while time.monotonic() < end:
        model(1, 0)
        time.sleep(0.05)
    return status("VmRSS")


def spike(model: Model) -> dict[str, float]:
    before = resident_after_light_traffic(model)
    model(32, 1)
    return {"before": before, "after": resident_after_light_traffic(model)}


def swap(models: list[Model]) -> dict[str, float]:
    levels = []
    for _ in range(100):
        models[0] = load(names[0])
        levels.append(status("VmRSS"))
    return {"before": levels[0], "after": levels[-1]}


loaded = [load(name) for name in names]
print("ready", flush=True)
sys.stdin.readline()
if task == "spike":
    figures = spike(loaded[0])
elif task == "swaps":
    figures = swap(loaded)
else:
    figures = take_turns(loaded, *map(int, task.split("x")))
print(json.dumps(figures))
