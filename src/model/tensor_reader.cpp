#include "model/tensor_reader.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tenure::model {
namespace {

std::string shape_text(const Extents& extents) {
  std::string text = strf("{} x {}", extents[0], extents[1]);
  for (size_t axis = 2; axis < extents.size(); ++axis) {
    if (extents[axis] != 1) text += strf(" x {}", extents[axis]);
  }
  return text;
}

// Vulkan scans only Mamba 2's states, and only of these sizes.
bool is_unusual_scan(const Gguf& gguf, const std::string& name) {
  const std::string layer = name.substr(0, name.rfind('.'));
  if (!gguf.tensor(layer + ".ssm_d")) return false;
  const auto figure = [&](std::string_view key) {
    const GgufValue* value = gguf.value(strf("{}.ssm.{}", *gguf.value("general.architecture")->text, key));
    return value ? value->number.value_or(0) : 0;
  };
  const Extents& decay = gguf.tensor(name)->extents;
  const uint64_t state = figure("state_size");
  return decay[0] != 1 || (state != 128 && state != 256) ||
         figure("inner_size") / std::max<uint64_t>(decay[1], 1) % 16 != 0;
}

}  // namespace

Stay stay_of(const std::string& name, const Gguf& gguf, const KeptOnHost& kept) {
  if (kept && name.starts_with("blk.") && kept(name)) return Stay::kOnHost;
  if (name.find("_exps") != std::string::npos || name.find("_chexps") != std::string::npos) return Stay::kExpert;
  return name.ends_with(".ssm_a") && is_unusual_scan(gguf, name) ? Stay::kUnusualScan : Stay::kWithLayer;
}

const GgufValue* TensorReader::value(std::string_view key) const {
  return gguf_.value(strf("{}.{}", architecture_, key));
}

uint64_t TensorReader::number(std::string_view key, uint64_t least, uint64_t most,
                              std::optional<uint64_t> fallback) const {
  return gguf_.number(strf("{}.{}", architecture_, key), least, most, fallback);
}

uint64_t TensorReader::layer_number(std::string_view key, uint64_t least, uint64_t most,
                                    std::optional<uint64_t> fallback) const {
  const GgufValue* found = value(key);
  if (!found || found->items.empty()) return number(key, least, most, fallback);
  if (layer_ >= found->items.size()) {
    gguf_.reject(found->offset, strf("key {}.{} has no number for layer {}", architecture_, key, layer_));
  }
  const uint64_t item = found->items[layer_];
  if (item < least || item > most) {
    gguf_.reject(found->offset, strf("key {}.{} is {} for layer {}, and must be from {} to {}", architecture_, key,
                                     with_commas(item), layer_, least, with_commas(most)));
  }
  return item;
}

void TensorReader::enter(std::optional<size_t> layer) {
  layer_ = layer.value_or(0);
  prefix_ = layer ? strf("blk.{}.", *layer) : "";
}

const std::string& TensorReader::full_name(std::string_view name, std::string_view suffix) const {
  return name_.assign(prefix_).append(name).append(suffix);
}

bool TensorReader::has(std::string_view name) const { return gguf_.tensor(full_name(name)) != nullptr; }

bool TensorReader::has_matrix(std::string_view name) const {
  return gguf_.tensor(full_name(name, ".weight")) != nullptr;
}

Weight TensorReader::take(const std::string& name, const GgufTensor& tensor) {
  const auto usable = [](uint64_t length) { return length >= 1 && length <= kMaxWidth; };
  if (!std::ranges::all_of(tensor.extents, usable)) {
    gguf_.reject(tensor.offset,
                 strf("tensor {} is {}, and each side must be from 1 to {}", name, shape_text(tensor.extents),
                      with_commas(kMaxWidth)),
                 tensor.part);
  }
  read_.insert(&tensor);
  return {tensor.bytes, static_cast<uint32_t>(tensor.extents[0]), static_cast<uint32_t>(tensor.extents[1]),
          stay_of(name, gguf_, kept_)};
}

Weight TensorReader::weight(std::string_view name) {
  const GgufTensor* tensor = gguf_.tensor(full_name(name));
  return tensor ? take(name_, *tensor) : Weight{};
}

Weight TensorReader::bias(std::string_view name) {
  const GgufTensor* tensor = gguf_.tensor(full_name(name, ".bias"));
  return tensor ? take(name_, *tensor) : Weight{};
}

Weight TensorReader::required(std::string_view name, uint64_t columns, uint64_t rows, uint64_t stack) {
  const GgufTensor* tensor = gguf_.tensor(full_name(name));
  if (!tensor) {
    gguf_.reject(gguf_.tensors_offset, strf("the tensors listed here lack {}, which the keys call for", name_));
  }
  const Extents extents{columns == kAnyLength ? tensor->extents[0] : columns,
                        rows == kAnyLength ? tensor->extents[1] : rows, stack, 1};
  if (tensor->extents != extents) {
    gguf_.reject(tensor->offset,
                 strf("tensor {} is {}, but the rest of the header makes it {}", name_, shape_text(tensor->extents),
                      shape_text(extents)),
                 tensor->part);
  }
  return take(name_, *tensor);
}

Linear TensorReader::linear(std::string_view name, uint64_t columns, uint64_t rows, uint64_t stack) {
  return {required(std::string(name) + ".weight", columns, rows, stack), bias(name)};
}

Linear TensorReader::optional_linear(std::string_view name, uint64_t columns, uint64_t rows, uint64_t stack) {
  return has_matrix(name) ? linear(name, columns, rows, stack) : Linear{};
}

Linear TensorReader::norm(std::string_view name, uint64_t length) {
  return optional_linear(name, length, length == kAnyLength ? kAnyLength : 1);
}

}  // namespace tenure::model
