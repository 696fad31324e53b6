// The header of a GGUF file: its keys and the shapes of its tensors. No tensor data is read.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"

namespace tenure::model {

inline constexpr uint64_t kMaxKeys = 10'000;
inline constexpr uint64_t kMaxTensors = 100'000;

using Extents = std::array<uint64_t, 4>;  // innermost first, padded with 1

// Only what planning needs is kept: a vocabulary or a chat template is passed over.
struct GgufValue {
  uint64_t offset = 0;
  std::optional<uint64_t> number;  // an integer that is not negative, or the first of a short array of them
  std::vector<uint32_t> items;     // all of that array, if each is a whole number of 32 bits
  std::optional<double> real;      // a scalar of a floating type
  std::optional<std::string> text;
};

struct GgufTensor {
  uint32_t part = 0;  // which file of a split model
  uint64_t offset = 0;
  Extents extents{1, 1, 1, 1};
  uint64_t bytes = 0;
};

struct Gguf {
  std::map<uint32_t, std::string> paths;  // by part
  std::map<std::string, GgufValue, std::less<>> values;
  std::map<std::string, GgufTensor, std::less<>> tensors;
  uint64_t tensors_offset = 0;  // where the first part's keys end
  uint64_t tensor_bytes = 0;
  uint64_t missing_bytes = 0;  // tensor data that the header describes and the files lack

  const GgufValue* value(std::string_view key) const;
  const GgufTensor* tensor(std::string_view name) const;

  // Throws InputError if the key is absent and there is no fallback, or is not a whole number in the range.
  uint64_t number(std::string_view key, uint64_t least, uint64_t most, std::optional<uint64_t> fallback = {}) const;

  // Throws InputError, as "PATH: offset N: CAUSE".
  [[noreturn]] void reject(uint64_t offset, std::string_view cause, uint32_t part = 0) const;
};

// By its name or its first bytes. It takes nothing from a pipe.
bool looks_like_gguf(const std::string& path);

// Given any part of a split model, reads them all. Throws InputError.
Gguf read_gguf(const std::string& path);

// The keys of this one file, and no tensors.
Gguf read_gguf_keys(const std::string& path);

}  // namespace tenure::model
