// A setting that would fit, for a load or a context that did not. It is worked out from the buffers that were tried,
// so it holds for any architecture.
#pragma once

#include "engines/ggml/shortage.hpp"

namespace tenure::engines::llama {

// Zero where it is not known.
struct ContextSize {
  uint32_t tokens = 0;
  uint32_t micro_batch = 0;
};

// A sentence, or nothing.
std::string remedy_for(const ggml::Shortage& shortage, uint64_t free_bytes, ContextSize size);

}  // namespace tenure::engines::llama
