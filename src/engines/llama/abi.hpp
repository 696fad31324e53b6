// What is assumed of llama.cpp's ABI. A test checks it against the real header.
#pragma once

#include <cstddef>

namespace tenure::engines::llama {

// Stands for a struct that is passed by value and changes between builds. Any struct over 16 bytes travels on the
// stack, so copying more of the stack than it takes forwards it whole.
struct ByValue {
  void* words[48];
};

// llama_batch::pos, which llama_batch_init always allocates, and so names the batch.
inline constexpr size_t kBatchPositionsWord = 3;

}  // namespace tenure::engines::llama
