// A ggml graph, reduced to what decides its memory: sizes, sources and order.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "model/settings.hpp"

namespace tenure::model {

// An index into Graph::tensors.
using TensorId = uint32_t;
inline constexpr TensorId kNoTensor = 0;
using Sources = std::array<TensorId, 7>;  // up to the first that is kNoTensor

// From this many rows on, a step with a weight on the host runs on the first GPU.
inline constexpr uint64_t kOffloadRows = 32;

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
  Sources sources{};
  std::optional<Space> space;  // the scheduler chooses, where this is absent
  TensorId owner = kNoTensor;  // of a view's memory
  bool kept = false;           // an output, which is never freed or overwritten
  uint64_t gaps = 0;           // the bytes between a view's rows, which a copy of it keeps

  std::span<const TensorId> read() const { return {sources.begin(), std::ranges::find(sources, kNoTensor)}; }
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

// A graph that llama.cpp reserves for: this many tokens, shared among the sequences, against a full cache.
Graph batch_graph(const Model& model, const Settings& settings, uint64_t tokens);

// Gives each step a space as ggml's scheduler does, and adds the copies between spaces.
// A pipelined graph keeps several of each copy and input, for good.
void schedule(Graph& graph, size_t spaces, bool pipelined);

// The size of each space's compute buffer, when ggml's allocator places a scheduled graph.
std::vector<uint64_t> buffer_sizes(const Graph& graph, const Settings& settings);

}  // namespace tenure::model
