"""`tenure plan` on published ONNX models and Hugging Face folders, beside what real processes hold."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from gguf_models import plan
from support import CACHE, MIB, MINILM

ONNX_TARGET = 0.15
TRANSFORMERS_TARGET = 0.02
HERE = Path(__file__).parent
Shapes = dict[str, list[int]]


def with_transformers(*arguments: object) -> Any:
    # PyTorch's exporter needs the onnx package, which only this Python has.
    variables = os.environ | {"PYTHONPATH": "", "ONNX_PACKAGE": sysconfig.get_path("purelib")}
    command = [CACHE / "field/bin/python", HERE / "with_transformers.py", CACHE / "models/plan", *arguments]
    return json.loads(
        subprocess.run([str(word) for word in command], env=variables, stdout=subprocess.PIPE, check=True).stdout
    )


def onnx_cases() -> list[tuple[str, str, list[Shapes]]]:
    files = with_transformers("onnx")
    text = ["input_ids", "attention_mask", "token_type_ids"]
    return [
        ("MiniLM", str(MINILM / "model.onnx"), [dict.fromkeys(text, s) for s in ([1, 128], [32, 128], [8, 512])]),
        ("DistilGPT2", files["distilgpt2"], [{"input_ids": shape} for shape in ([1, 64], [4, 128], [1, 1024])]),
        ("ResNet-50", files["resnet"], [{"pixels": [n, 3, s, s]} for n, s in ((1, 224), (8, 224), (2, 640))]),
        ("Whisper tiny's encoder", files["whisper"], [{"features": [n, 80, 3000]} for n in (1, 2, 4)]),
        ("Piper", files["piper"], [{"input": [1, length]} for length in (50, 200, 500)]),
        ("Kokoro", files["kokoro"], [{"input_ids": [1, length]} for length in (20, 60, 150)]),
    ]


def onnx_peaks() -> bool:
    met = True
    for name, file, cases in onnx_cases():
        for shapes in cases:
            served = subprocess.check_output([sys.executable, HERE / "serve_onnx.py", file, json.dumps(shapes)])
            real = json.loads(served)
            options = [f"--shape={key}={'x'.join(map(str, shape))}" for key, shape in shapes.items()]
            probed, computed = (
                plan(Path(file), *options, "--engine", engine, "--time-limit", "10m", timeout=900)
                for engine in (CACHE / "conda/onnxruntime", "none")
            )
            errors = [answer["spaces"][0]["required_bytes"] / real - 1 for answer in (probed, computed)]
            print(
                f"{name}, {options[0].rpartition('=')[2]}: a real process {real / MIB:.0f} MiB;"
                f" probed {errors[0]:+.1%} (target: {ONNX_TARGET:.0%}); computed {errors[1]:+.0%}"
                + (", without the run" if computed["accuracy"]["compute"] == "unknown" else ""),
                flush=True,
            )
            met &= probed["method"] == "probe" and abs(errors[0]) <= ONNX_TARGET
    return met


def allocations(folder: Path) -> bool:
    met = True
    for real in with_transformers("allocations", folder):
        answer = plan(real["folder"], "--ctx", real["context"], "--batch", real["batch"], "--device=host=1000G")
        parts = answer["spaces"][0]["parts"]
        if expanded := answer.get("expanded_kv_bytes_per_token"):
            parts["kv"] = expanded * real["batch"] * real["context"]  # as this version of transformers keeps it
        errors = {part: ((parts[part] or 0) - real[part]) / max(real[part], 1) for part in ("weights", "kv")}
        print(
            f"{real['name']}, {real['batch']} x {real['context']} tokens:",
            "; ".join(f"{part} {real[part] / MIB:.2f} MiB, planned {error:+.2%}" for part, error in errors.items()),
            f"(target: {TRANSFORMERS_TARGET:.0%})",
        )
        met &= all(abs(error) <= TRANSFORMERS_TARGET for error in errors.values())
    return met
