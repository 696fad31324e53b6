// The few kinds of step that every family's graph is made of.
// ggml's allocator is greedy, so the order of the steps and of their operands changes the buffer's size.
#pragma once

#include "model/graph.hpp"

namespace tenure::model {

inline constexpr uint64_t kFloat = 4;
inline constexpr uint64_t kHalf = 2;
inline constexpr uint64_t kIndex = 4;

class Steps {
 public:
  Steps(const Settings& settings, uint64_t tokens, bool layer_norms, size_t expected_tensors);

  // Later weights are this layer's. With `pin_norms`, its norms run where it is, whatever came before.
  void enter(size_t layer, Space space, bool pin_norms);

  const Settings& settings() const { return settings_; }
  uint64_t tokens() const { return tokens_; }
  Space space() const { return space_; }
  Space cache_space() const { return settings_.cache_on_host ? kHost : space_; }
  uint64_t bytes(TensorId id) const { return graph_.tensors[id].bytes; }
  uint64_t activations(uint64_t width) const { return width * tokens_ * kFloat; }

  TensorId input(uint64_t size) { return graph_.add({.role = Role::kInput, .bytes = size, .space = kHost}); }
  TensorId weight(const Weight& stored);
  TensorId cache(uint64_t size, Space space) {
    return graph_.add({.role = Role::kCache, .bytes = size, .space = space});
  }
  TensorId result(uint64_t size, const Sources& sources) { return graph_.add({Role::kResult, size, sources}); }
  TensorId copy(TensorId source) { return result(bytes(source), {source}); }
  TensorId in_place(TensorId first, TensorId second = kNoTensor, TensorId third = kNoTensor) {
    return graph_.add({Role::kInPlace, bytes(first), {first, second, third}});
  }
  TensorId view(TensorId source) { return add_view(source, bytes(source), graph_.tensors[source].gaps); }
  // Some adjoining bytes.
  TensorId part(TensorId source, uint64_t size) { return add_view(source, size, 0); }
  // Some of each token's bytes.
  TensorId slice(TensorId source, uint64_t size) {
    const uint64_t others = bytes(source) - std::min(size, bytes(source));
    return add_view(source, size, others - others / tokens_ + graph_.tensors[source].gaps);
  }
  TensorId pinned(TensorId id, Space space) {
    graph_.tensors[id].space = space;
    return id;
  }
  TensorId keep(TensorId id) {
    graph_.tensors[graph_.owner_of(id)].kept = true;
    return id;
  }

  // A step that runs where `stored` is. From enough `rows` on, the host leaves it to the first GPU.
  TensorId beside(const Weight& stored, uint64_t rows, TensorId step);

  // Adds or multiplies a weight into each row. Nothing happens if there is no such weight.
  TensorId apply(TensorId operand, const Weight& stored, TensorId chosen = kNoTensor);
  TensorId product(const Weight& matrix, TensorId operand, uint64_t rows, uint64_t size, TensorId chosen = kNoTensor);
  TensorId linear(const Linear& layer, TensorId operand, uint64_t rows = 0);
  TensorId bare_norm(TensorId operand);
  TensorId norm(TensorId operand, const Linear& scale);

  // Writes into the cache of this layer.
  void store(const Sources& sources);

  // Orders every step that `id` needs and then itself, depth first.
  TensorId emit(TensorId id);

  Graph finish() { return std::move(graph_); }

 private:
  Space space_of(const Weight& stored) const;
  TensorId add_view(TensorId source, uint64_t size, uint64_t gaps) {
    return graph_.add({Role::kView, size, {source}, std::nullopt, graph_.owner_of(source), false, gaps});
  }

  const Settings& settings_;
  uint64_t tokens_;
  bool layer_norms_;
  Graph graph_;
  std::vector<uint8_t> emitted_;
  size_t layer_ = 0;
  Space space_ = kHost;
  bool pin_norms_ = false;
};

}  // namespace tenure::model
