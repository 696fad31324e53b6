"""Starts a JVM that has DJL with its ONNX Runtime and PyTorch engines, offline.

The `onnx_models` fixture has models for the first engine, and `write_torch_model` makes one for the second.
"""

import os
import subprocess
from pathlib import Path

from support import CACHE

TORCH = CACHE / "conda" / "torch"
DJL_JARS = f"{CACHE}/jars/djl/*:{CACHE}/jars/onnxruntime/*"


def djl_environment() -> dict[str, str]:
    """The whole environment of such a JVM."""
    (libraries,) = TORCH.glob("lib/python3.??/site-packages/torch/lib")
    return os.environ | {
        # Without these two, DJL sends telemetry and downloads what it misses.
        "DJL_OFFLINE": "true",
        "OPT_OUT_TRACKING": "true",
        "DJL_CACHE_DIR": str(CACHE / "djl"),
        # DJL loads every library in this folder, so it cannot be conda's whole lib.
        "PYTORCH_LIBRARY_PATH": str(libraries),
        "PYTORCH_VERSION": "2.7.1",
        "PYTORCH_FLAVOR": "cpu",
        # The JVM would load the system's libstdc++, which is too old for this libtorch.
        "LD_LIBRARY_PATH": str(TORCH / "lib"),
        "OMP_NUM_THREADS": "1",
    }


def write_torch_model(folder: Path) -> Path:
    """A TorchScript model that doubles its input."""
    path = folder / "scale.pt"
    script = "import sys, torch; torch.jit.trace(lambda x: x * 2, torch.ones(4)).save(sys.argv[1])"
    subprocess.run([TORCH / "bin" / "python", "-c", script, path], check=True)
    return path
