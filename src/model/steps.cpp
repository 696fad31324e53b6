#include "model/steps.hpp"

namespace tenure::model {

Steps::Steps(const Settings& settings, uint64_t tokens, bool layer_norms, size_t expected_tensors)
    : settings_(settings), tokens_(tokens), layer_norms_(layer_norms) {
  graph_.tensors.reserve(expected_tensors);
}

void Steps::enter(size_t layer, Space space, bool pin_norms) {
  layer_ = layer;
  space_ = space;
  pin_norms_ = pin_norms;
}

Space Steps::space_of(const Weight& stored) const {
  return settings_.keeps_on_host(stored.stay, layer_) ? kHost : space_;
}

TensorId Steps::weight(const Weight& stored) {
  if (!stored) return kNoTensor;
  return graph_.add({.role = Role::kWeight, .bytes = stored.bytes, .space = space_of(stored)});
}

TensorId Steps::beside(const Weight& stored, uint64_t rows, TensorId step) {
  const bool offloaded = space_of(stored) == kHost && !settings_.gpu_layers.empty() && rows >= kOffloadRows;
  return pinned(step, offloaded ? kFirstGpu : space_of(stored));
}

TensorId Steps::apply(TensorId operand, const Weight& stored, TensorId chosen) {
  if (!stored) return operand;
  // A weight of one column has a number for each of a token's rows.
  const uint64_t rows = stored.columns == 1 ? stored.rows * tokens_ : bytes(operand) / kFloat / stored.columns;
  return beside(stored, rows, in_place(operand, weight(stored), chosen));
}

TensorId Steps::product(const Weight& matrix, TensorId operand, uint64_t rows, uint64_t size, TensorId chosen) {
  return beside(matrix, rows, result(size, {weight(matrix), operand, chosen}));
}

TensorId Steps::linear(const Linear& layer, TensorId operand, uint64_t rows) {
  return apply(product(layer.matrix, operand, rows ? rows : tokens_, activations(layer.matrix.rows)), layer.bias);
}

TensorId Steps::bare_norm(TensorId operand) { return layer_norms_ ? copy(operand) : in_place(operand); }

TensorId Steps::norm(TensorId operand, const Linear& scale) {
  if (!scale) return operand;
  const TensorId normed = bare_norm(operand);
  if (pin_norms_) pinned(normed, space_);
  return apply(apply(normed, scale.matrix), scale.bias);
}

void Steps::store(const Sources& sources) { emit(graph_.add({Role::kStore, 0, sources, cache_space()})); }

TensorId Steps::emit(TensorId id) {
  if (emitted_.size() < graph_.tensors.size()) emitted_.resize(graph_.tensors.capacity());
  if (id == kNoTensor || emitted_[id]) return id;
  emitted_[id] = true;
  const Tensor& tensor = graph_.tensors[id];
  for (const TensorId source : tensor.read()) emit(source);
  if (tensor.role == Role::kInput) graph_.inputs.push_back(id);
  if (tensor.sources[0] != kNoTensor || tensor.role == Role::kStore) graph_.steps.push_back(id);
  return id;
}

}  // namespace tenure::model
