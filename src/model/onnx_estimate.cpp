#include "model/onnx_estimate.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/onnx_shapes.hpp"

namespace tenure::model {
namespace {

// The engine's code, and its kernel and records for each node.
constexpr uint64_t kEngineBytes = 32 * kMiB;
constexpr uint64_t kBytesPerNode = 8 * kKiB;

struct Block {
  uint64_t bytes = 0;
  size_t readers = 0;  // still to run, under any of its names
};

struct Value {
  const OnnxTensor* tensor = nullptr;
  Block* block = nullptr;  // null for a weight, or what is folded into one
};

}  // namespace

// Weights in the file are copied as they are parsed, and again as they are packed for the CPU. Malloc keeps a part.
uint64_t loaded_estimate(const Onnx& model) {
  const uint64_t inside = model.weight_bytes - model.external_bytes;
  return kEngineBytes + model.nodes.size() * kBytesPerNode + model.weight_bytes + inside / 4;
}

uint64_t load_peak_estimate(const Onnx& model) {
  return loaded_estimate(model) + std::min(model.largest_weight, model.weight_bytes - model.external_bytes);
}

LiveTensors live_tensors(const Onnx& model, const std::vector<Feed>& inputs) {
  std::unordered_map<std::string_view, size_t> readers;
  for (const OnnxNode& node : model.nodes) {
    for (const std::string& name : node.inputs) ++readers[name];
  }
  for (const std::string& name : model.outputs) ++readers[name];

  std::unordered_map<std::string_view, Value> values;
  std::deque<OnnxTensor> tensors;
  std::deque<Block> blocks;
  uint64_t live = 0;
  uint64_t peak = 0;
  const auto allocate = [&](const OnnxTensor& tensor) {
    Block& block = blocks.emplace_back(Block{onnx_bytes(tensor.type, tensor.dimensions).value_or(0)});
    peak = std::max(peak, live += block.bytes);
    return &block;
  };
  for (const auto& [name, tensor] : model.weights) values[name] = {&tensor};
  for (const Feed& input : inputs) {
    const OnnxTensor& tensor = tensors.emplace_back(OnnxTensor{input.type, input.dimensions});
    // The caller holds on to it.
    (values[input.name] = {&tensor, allocate(tensor)}).block->readers = SIZE_MAX / 2;
  }
  for (const OnnxNode& node : model.nodes) {
    std::vector<const OnnxTensor*> operands;
    std::vector<Block*> read;
    for (const std::string& name : node.inputs) {
      const Value value = values.contains(name) ? values[name] : Value{};
      operands.push_back(value.tensor);
      if (value.block) read.push_back(value.block);
    }
    std::vector<OnnxTensor> results = infer_results(node, operands);
    if (results.empty()) return {{}, strf("tenure cannot tell what shape its step {} gives", node.kind)};
    for (size_t index = 0; index < std::min(results.size(), node.outputs.size()); ++index) {
      const OnnxTensor& tensor = tensors.emplace_back(std::move(results[index]));
      Block* block = read.empty() ? nullptr : only_reshapes(node) ? read.front() : allocate(tensor);
      if (block) block->readers += readers[node.outputs[index]];
      values[node.outputs[index]] = {&tensor, block};
    }
    if (peak > kMaxOnnxBytes) return {kMaxOnnxBytes};
    for (Block* block : read) {
      if (--block->readers == 0) live -= std::exchange(block->bytes, 0);
    }
  }
  return {peak};
}

}  // namespace tenure::model
