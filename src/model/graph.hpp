// A ggml graph, reduced to what decides its memory: sizes, sources and order.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/settings.hpp"

namespace tenure::model {

// An index into Graph::tensors.
using TensorId = uint32_t;
inline constexpr TensorId kNoTensor = 0;

enum class Role : uint8_t {
  kWeight,   // in the weights' buffer
  kCache,    // in the KV cache's buffer
  kInput,    // allocated before the first step
  kCopy,     // another space's tensor, brought in at the start of a run of steps
  kView,     // shares its source's memory
  kResult,   // needs memory of its own
  kInPlace,  // may overwrite a source that nothing else will read
  kStore,    // writes into the cache
};

struct Tensor {
  Role role = Role::kResult;
  uint64_t bytes = 0;
  std::array<TensorId, 4> sources{};
  std::optional<Space> space;  // the scheduler chooses, where this is absent
  TensorId owner = kNoTensor;  // of a view's memory
  bool kept = false;           // an output, which is never freed or overwritten
};

struct Graph {
  std::vector<Tensor> tensors{1};
  std::vector<TensorId> inputs;  // in the order of their allocation
  std::vector<TensorId> steps;   // in the order of their execution

  TensorId add(const Tensor& tensor) {
    tensors.push_back(tensor);
    return static_cast<TensorId>(tensors.size() - 1);
  }
  TensorId owner_of(TensorId id) const { return tensors[id].role == Role::kView ? tensors[id].owner : id; }
};

// A graph that llama.cpp reserves for: this many tokens against a full cache, with logits for each.
Graph batch_graph(const Model& model, const Settings& settings, uint64_t tokens);

// Gives each step a space as ggml's scheduler does, and adds the copies between spaces.
// A pipelined graph keeps several of each copy and input, for good.
void schedule(Graph& graph, size_t spaces, bool pipelined);

// The size of each space's compute buffer, when ggml's allocator places a scheduled graph.
std::vector<uint64_t> buffer_sizes(const Graph& graph, size_t spaces);

}  // namespace tenure::model
