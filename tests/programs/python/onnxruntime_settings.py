"""onnxruntime_settings.py MODEL STEP...: as tests/adapters/onnxruntime_settings.cpp, through Python's module."""

import os
import sys

import numpy
import onnxruntime

SHRINKAGE = "memory.enable_memory_arena_shrinkage"

onnxruntime.set_default_logger_severity(4)
options, run_options, sessions, scopes = onnxruntime.SessionOptions(), onnxruntime.RunOptions(), [], []
options.intra_op_num_threads = 3
arena = onnxruntime.OrtMemoryInfo(
    "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
)


def name_scope():
    import tenure

    if not scopes:
        scopes.append(tenure.Scope("engine", budget=int(os.environ["SCOPE_BUDGET"])))
    tenure.pool_onnxruntime(scopes[0], options)


def run(size):
    (output,) = sessions[-1].run(None, {"x": numpy.ones(size // 4, numpy.float32)}, run_options)
    assert output[-1] == 1


STEPS = {
    "scope": name_scope,
    "v1": lambda: onnxruntime.create_and_register_allocator(arena, None),
    "v2": lambda: onnxruntime.create_and_register_allocator_v2("CPUExecutionProvider", arena, {}, None),
    "share": lambda: options.add_session_config_entry("session.use_env_allocators", "1"),
    "session": lambda: sessions.append(onnxruntime.InferenceSession(sys.argv[1], options)),
    "shrink": lambda: run_options.add_run_config_entry(SHRINKAGE, "cpu:0"),
    "shrink-gpu": lambda: run_options.add_run_config_entry(SHRINKAGE, "cpu:0;gpu:0"),
    "small": lambda: run(1024),
    "large": lambda: run(64 << 20),
}

for step in sys.argv[2:]:
    try:
        STEPS[step]()
        print(f"{step}: ok")
    except Exception as error:
        print(f"{step}: {str(error).splitlines()[0]}")
