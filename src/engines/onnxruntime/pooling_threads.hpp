// Where ONNX Runtime can take a refusal. Its parallel loops cannot: an exception ends the process on a worker, and on
// the thread that leads the loop it frees what the workers still use.
#pragma once

#include <cstddef>

namespace tenure::engines::onnxruntime {

// False for the program's threads, and for those of the engine that run whole operators: their stacks are searched
// only at a refusal.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool may_be_worker = true;

// `engine` is any address in the engine's module. Call this one for each request, while the thread `may_be_worker`.
void note_request(const void* engine, size_t bytes) noexcept;

// For a request that was refused. It may wait for a moment.
bool is_in_parallel_loop(const void* engine, size_t bytes) noexcept;

}  // namespace tenure::engines::onnxruntime
