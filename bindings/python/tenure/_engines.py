"""One call puts an engine on the shared pool, charged to a scope. One that cannot take effect raises Unavailable."""

import contextlib
import functools
import importlib
import os
from typing import Any

from . import _library, _native, _torch_cuda
from ._errors import Unavailable
from ._objects import Scope


def pool_onnxruntime(scope: Scope, options: Any = None) -> Any:
    """Returns `options`, or new SessionOptions. Sessions made with them until the next call charge `scope`."""
    onnxruntime = importlib.import_module("onnxruntime")
    # Raises the usual errors for a scope that is closed or sealed, which the engine would turn into its own.
    scope.reserve(0).close()
    # The module has the engine linked in, and shows its C API only to a custom-op library.
    messenger = onnxruntime.SessionOptions()
    messenger.add_session_config_entry("tenure.scope", str(scope.handle))
    try:
        messenger.register_custom_ops_library(os.path.join(_library.FOLDER, "lib", "libtenure-onnxruntime.so"))
    except Exception as error:
        raise Unavailable(f"ONNX Runtime cannot be put on the pool: {error}") from error
    _leave_out_cpu_shrinkage(onnxruntime.RunOptions)
    options = onnxruntime.SessionOptions() if options is None else options
    for key in ("session.use_env_allocators", "tenure.pooled"):
        # Setting one twice makes the engine print a warning.
        with contextlib.suppress(RuntimeError):
            if options.get_session_config_entry(key) == "1":
                continue
        options.add_session_config_entry(key, "1")
    return options


@functools.cache
def _leave_out_cpu_shrinkage(run_options: Any) -> None:
    """The engine fails a run that asks to shrink the pool, which gives memory back by itself."""
    original = run_options.add_run_config_entry

    @functools.wraps(original)
    def add_run_config_entry(self: Any, key: str, value: str, /) -> None:
        if key == "memory.enable_memory_arena_shrinkage" and isinstance(value, str):
            value = ";".join(device for device in value.split(";") if device not in ("cpu", "cpu:0"))
        original(self, key, value)

    run_options.add_run_config_entry = add_run_config_entry


def pool_llama(scope: Scope) -> None:
    """llama.cpp's host buffers from now on. Import its binding first, which loads the engine."""
    _native.pool_llama(scope.handle)


def pool_torch(scope: Scope) -> None:
    """PyTorch's CPU tensors from now on."""
    importlib.import_module("torch")
    _native.pool_torch(scope.handle)


def pool_torch_cuda(scope: Scope) -> None:
    """PyTorch's CUDA tensors. The first call must come before PyTorch first uses a device, and warns of
    what PyTorch cannot do on any allocator but its own."""
    torch = importlib.import_module("torch")
    if not torch.backends.cuda.is_built():
        raise Unavailable("PyTorch cannot be put on the device's pool: this build of it has no CUDA")
    _native.pool_torch_cuda(scope.handle)
    try:
        _torch_cuda.install(torch)
    except RuntimeError as error:
        raise Unavailable(f"PyTorch cannot be put on the device's pool once it has used a device: {error}") from error
