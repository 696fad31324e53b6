#pragma once

namespace tenure::engines::onnxruntime {

// Python's module has its own copy of the engine inside and makes no use of the C API. But Python finds the module's
// init function with dlsym, so the agent can step in there, and needs no sitecustomize or change to the path.
void* wrap_python_module(void* original_init);

}  // namespace tenure::engines::onnxruntime
