// What is assumed of llama.cpp's ABI. A test checks it against the real header.
#pragma once

#include "base/cpu.hpp"

namespace tenure::engines::llama {

// Stands for llama_model_params, llama_context_params and llama_batch.
using cpu::ByValue;

// The start of llama_context_params.
struct ContextCounts {
  uint32_t tokens, batch, micro_batch;
};

// llama_batch::pos, which llama_batch_init always allocates, and so names the batch.
inline constexpr size_t kBatchPositionsWord = 3;

}  // namespace tenure::engines::llama
