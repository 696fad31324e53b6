// The headers of a checkpoint's safetensors files. No tensor data is read.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tenure::model {

struct ElementType {
  std::string_view stored;  // as safetensors names it
  std::string_view name;    // as PyTorch does
  uint64_t bits;
  bool convertible;  // loading gives it the model's type
};

// By either name; null if there is none.
const ElementType* element_type(std::string_view name);

struct StoredTensor {
  const ElementType* type = nullptr;
  std::vector<uint64_t> shape;
  uint64_t elements = 1;
};

struct Checkpoint {
  std::map<std::string, StoredTensor> tensors;
  uint64_t files = 0;
  uint64_t missing_bytes = 0;  // tensor data that the headers describe and the files lack
};

// The files that transformers would load from a folder, or the one that is named, with its fellow shards.
// Throws InputError.
Checkpoint read_checkpoint(const std::string& path);

}  // namespace tenure::model
