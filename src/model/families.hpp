// The graph of each family of layers, as llama.cpp b9222 builds it. Each takes a layer's normed input.
#pragma once

#include "model/steps.hpp"

namespace tenure::model {

// It keeps the inputs that a model's layers share.
class AttentionSteps {
 public:
  AttentionSteps(Steps& steps, const Model& model, const std::vector<Space>& spaces, TensorId positions)
      : steps_(steps), shape_(*model.transformer), spaces_(spaces), positions_(positions) {}

  TensorId build(const Attention& attention, TensorId normed);

 private:
  // A model with a sliding window has two caches.
  struct Cache {
    uint64_t cells = 0;
    TensorId key_rows = kNoTensor;
    TensorId value_rows = kNoTensor;
    TensorId mask = kNoTensor;
    TensorId key_rotation = kNoTensor;
    TensorId value_rotation = kNoTensor;
  };
  // A slice of a fused result has gaps, which must go before it can be reshaped.
  struct Heads {
    TensorId id = kNoTensor;
    bool gaps = false;
  };

  const Cache& cache_for(const Attention& attention);
  Heads positioned(const Attention& attention, Heads projected, const Linear& scale, uint64_t heads);
  TensorId rope(TensorId operand);
  TensorId packed(Heads heads);
  Heads rotate(Heads heads, TensorId rotation);
  TensorId latent(const Attention& attention, TensorId normed);
  TensorId through_cache(const Attention& attention, Heads query, Heads key, Heads value);
  TensorId cached(const Attention& attention, const TensorType& type, uint64_t row);
  TensorId attend(const Attention& attention, TensorId query, TensorId keys, TensorId values, bool transposed);

  Steps& steps_;
  const Transformer& shape_;
  const std::vector<Space>& spaces_;
  TensorId positions_;
  TensorId temperature_ = kNoTensor;
  TensorId rope_factors_ = kNoTensor;
  std::optional<Space> factors_space_;
  std::array<Cache, 2> caches_;
};

struct RecurrentInputs {
  TensorId order;  // says which state belongs to which sequence
  bool fused;      // a delta net's scan is one step
};

TensorId recurrent_steps(Steps& steps, const Transformer& shape, const Recurrence& layer, TensorId normed,
                         const RecurrentInputs& inputs);

struct DeltaInputs {
  TensorId query, key, value, decay, beta, state;
};

// The same scan in matrix products, over 64 tokens at a time. It stores the new states, and returns the output.
TensorId chunked_delta_steps(Steps& steps, const Recurrence& layer, const DeltaInputs& inputs);

TensorId dense_steps(Steps& steps, const FeedForward& layer, TensorId normed);

// The router reads `routed`, and the experts `normed`.
TensorId expert_steps(Steps& steps, const Transformer& shape, const Experts& layer, TensorId normed, TensorId routed);

}  // namespace tenure::model
