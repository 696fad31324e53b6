// Looks up a model's keys and tensors. Each call throws InputError if what it finds contradicts what it expects.
#pragma once

#include <string>
#include <unordered_set>

#include "model/model.hpp"

namespace tenure::model {

// Far above real models, and low enough that no product of them overflows.
inline constexpr uint64_t kMaxLayers = 512;
inline constexpr uint64_t kMaxHeads = 2048;
inline constexpr uint64_t kMaxHeadWidth = 4096;
inline constexpr uint64_t kMaxExperts = 1024;
inline constexpr uint64_t kMaxWidth = uint64_t{1} << 24;

inline constexpr uint64_t kAnyLength = 0;

Stay stay_of(const std::string& name, const Gguf& gguf, const KeptOnHost& kept);

class TensorReader {
 public:
  TensorReader(const Gguf& gguf, std::string architecture, const KeptOnHost& kept)
      : gguf_(gguf), architecture_(std::move(architecture)), kept_(kept) {}

  // Keys are named without the architecture.
  const GgufValue* value(std::string_view key) const;
  uint64_t number(std::string_view key, uint64_t least, uint64_t most, std::optional<uint64_t> fallback = {}) const;

  // For a key that has one number, or one for each layer.
  uint64_t layer_number(std::string_view key, uint64_t least, uint64_t most,
                        std::optional<uint64_t> fallback = {}) const;

  // Names of tensors are then this layer's; with none, the model's.
  void enter(std::optional<size_t> layer);

  bool has(std::string_view name) const;
  bool has_matrix(std::string_view name) const;

  // Of any shape, and empty if there is none.
  Weight weight(std::string_view name);
  Weight required(std::string_view name, uint64_t columns, uint64_t rows, uint64_t stack = 1);

  // NAME.weight and NAME.bias.
  Linear linear(std::string_view name, uint64_t columns, uint64_t rows = kAnyLength, uint64_t stack = 1);
  Linear optional_linear(std::string_view name, uint64_t columns, uint64_t rows = kAnyLength, uint64_t stack = 1);
  Linear norm(std::string_view name, uint64_t length = kAnyLength);

  bool was_read(const GgufTensor& tensor) const { return read_.contains(&tensor); }

 private:
  const std::string& full_name(std::string_view name, std::string_view suffix = "") const;
  Weight take(const std::string& name, const GgufTensor& tensor);
  Weight bias(std::string_view name);

  const Gguf& gguf_;
  std::string architecture_;
  const KeptOnHost& kept_;
  size_t layer_ = 0;
  std::string prefix_;
  mutable std::string name_;  // reused, as a large model takes tens of thousands of look-ups
  std::unordered_set<const GgufTensor*> read_;
};

}  // namespace tenure::model
