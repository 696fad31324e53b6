/* Puts an engine's memory on the shared pool, charged to a scope. It follows core.h's conventions. C99.
 *
 * - A call that could not take effect fails with TENURE_UNAVAILABLE, and says why.
 * - Over a budget, tenure trims, runs the pressure callbacks and tries again. Then the request fails in the
 *   engine's own way, and the out-of-memory report goes into the recording.
 * - The scope has one object for the engine, which live blocks hold: closing the scope frees none of them. Blocks that
 *   are taken after that count against the process scope.
 * - A later call names the scope for later blocks. A block from before the first goes back to its own allocator. */
#ifndef TENURE_ADAPTERS_H
#define TENURE_ADAPTERS_H

#include "tenure/core.h"

#ifdef __cplusplus
extern "C" {
#endif

struct OrtApiBase;
struct OrtSessionOptions;

/* The CPU memory of the sessions that are made with `options` from now until the next call. Each keeps its scope for
 * life. Make your OrtEnv first: it is kept until the process ends. While another thread makes a session, do not name a
 * new scope. `api_base` is OrtGetApiBase(), or null if only one libonnxruntime is loaded. */
TENURE_API tenure_status tenure_pool_onnxruntime(tenure_handle scope, const struct OrtApiBase* api_base,
                                                 struct OrtSessionOptions* options);

/* llama.cpp's weights that are not mapped, KV cache and compute buffers, on the host. libggml-base must be loaded. */
TENURE_API tenure_status tenure_pool_llama(tenure_handle scope);

/* PyTorch's CPU tensors, whatever its version and C++ ABI. libc10 must be loaded. */
TENURE_API tenure_status tenure_pool_torch(tenure_handle scope);

/* Names the scope that the next three charge, which is the process scope at first. It fails without a CUDA device.
 * Where not all devices are peers, it must come before tenure's first use of one. */
TENURE_API tenure_status tenure_pool_torch_cuda(tenure_handle scope);

/* For PyTorch's CUDAPluggableAllocator; `stream` is a cudaStream_t. PyTorch does not check for null, so a refusal is a
 * c10::OutOfMemoryError if a libc10 with the C++11 ABI is loaded, and any other failure a std::runtime_error. Zero
 * bytes give null. Without the third as its record_stream function, Tensor.record_stream does nothing. What is taken
 * during a graph capture is reused only within it, until tenure_release_graph_memory. */
TENURE_API void* tenure_torch_cuda_alloc(size_t bytes, int device, void* stream);
TENURE_API void tenure_torch_cuda_free(void* block, size_t bytes, int device, void* stream);
TENURE_API void tenure_torch_cuda_record_stream(void* block, void* stream);

#ifdef __cplusplus
}
#endif

#endif
