#include <ggml-backend.h>

#include "engine_blocks.hpp"

// Exported, but in no installed header.
extern "C" void* ggml_aligned_malloc(size_t bytes);
extern "C" void ggml_aligned_free(void* block, size_t bytes);

void put_engine_on_pool(const tenure::Scope& scope) { tenure::pool_llama(scope); }

std::shared_ptr<void> take_block(size_t bytes) {
  ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), bytes);
  if (!buffer) return nullptr;
  return {ggml_backend_buffer_get_base(buffer), [buffer](void*) { ggml_backend_buffer_free(buffer); }};
}

void* (*const exported_allocate)(size_t) = ggml_aligned_malloc;
void (*const exported_free)(void*, size_t) = ggml_aligned_free;

bool run_own_scenario(std::string_view) { return false; }
