// Joins the families' steps into a model's graph.
#include <algorithm>

#include "model/families.hpp"

namespace tenure::model {
namespace {

// Enough for most models and their copies. Growing the list would take longer than filling it.
constexpr size_t kTensorsPerLayer = 160;

// llama.cpp tries 16 tokens of each sequence. If that takes a scan from the host to a GPU, no layer's scan is fused.
bool fuses_scans(const Model& model, const Settings& settings, const std::vector<Space>& spaces) {
  if (settings.gpu_layers.empty() || 16 * settings.sequences < kOffloadRows) return true;
  for (size_t index = 0; index < model.layers.size(); ++index) {
    if (model.layers[index].recurrence && spaces[index] == kHost) return false;
  }
  return true;
}

class Builder {
 public:
  Builder(const Model& model, const Settings& settings, uint64_t tokens)
      : model_(model),
        shape_(*model.transformer),
        spaces_(place_layers(model, settings)),
        steps_(settings, tokens, shape_.has(kLayerNorm), kTensorsPerLayer * model.placed_layers()),
        positions_(steps_.input(tokens * kIndex * shape_.position_axes)),
        output_rows_(steps_.input(tokens * kIndex)),
        recurrent_{steps_.input(settings.sequences * kIndex), fuses_scans(model, settings, spaces_)},
        attention_(steps_, model, spaces_, positions_) {}

  Graph build() && {
    const size_t layers = std::ranges::count(model_.layers, true, &Layer::runs);
    enter(0);
    TensorId stream = embed();
    for (size_t index = 0; index < layers; ++index) {
      enter(index);
      picks_rows_ = index + 1 == layers && !shape_.has(kPicksRowsLast);
      stream = block(model_.layers[index], stream);
      if (index < shape_.stacked_inputs)
        stream = steps_.in_place(stream, steps_.slice(embedded_, steps_.bytes(stream)));
    }
    steps_.enter(layers, spaces_.back(), false);
    picks_rows_ = shape_.has(kPicksRowsLast);
    const TensorId hidden = norm(picked(picks_rows_ ? steps_.keep(stream) : stream), shape_.output_norm);
    steps_.keep(hidden);
    steps_.emit(shape_.has(kNoLogits) ? hidden : steps_.keep(steps_.linear(shape_.output, hidden)));
    return steps_.finish();
  }

 private:
  void enter(size_t layer) {
    steps_.enter(layer, spaces_[layer], steps_.tokens() < kOffloadRows || spaces_.front() != kHost);
  }

  TensorId norm(TensorId operand, const Linear& scale) {
    return shape_.has(kBareNorms) ? steps_.bare_norm(operand) : steps_.norm(operand, scale);
  }

  // Near the end, only the tokens that need logits go on. llama.cpp reserves for all of them.
  TensorId picked(TensorId rows) {
    return picks_rows_ ? steps_.result(steps_.bytes(rows), {rows, output_rows_}) : rows;
  }

  TensorId look_up(uint64_t width, TensorId rows) {
    return steps_.pinned(steps_.result(steps_.activations(width), {rows}), kHost);
  }

  TensorId embed() {
    const uint64_t tokens = steps_.tokens();
    const uint64_t wide = steps_.activations(shape_.width * (1 + shape_.stacked_inputs));
    TensorId stream = look_up(shape_.width, steps_.input(tokens * kIndex));
    if (shape_.stacked_inputs > 0) {
      embedded_ = steps_.result(wide, {stream});
      stream = steps_.slice(embedded_, steps_.bytes(stream));
    }
    steps_.emit(stream);
    // Room for embeddings in place of tokens is reserved too, and never read.
    steps_.emit(steps_.input(wide));
    if (shape_.has(kScalesEmbedding)) stream = steps_.in_place(stream);
    if (shape_.token_types) {
      stream = steps_.in_place(stream, steps_.cache(shape_.width * kFloat, kHost));
    }
    if (shape_.positions) {
      const TensorId places = look_up(shape_.width, positions_);
      stream = shape_.has(kNoCache) ? steps_.in_place(places, stream) : steps_.in_place(stream, places);
    }
    if (shape_.own_embeddings) {
      const TensorId rows = look_up(shape_.own_projection.matrix.rows, steps_.input(tokens * kIndex));
      const TensorId own = steps_.emit(steps_.in_place(steps_.view(rows)));
      steps_.enter(0, spaces_.front(), false);
      const TensorId projected = steps_.view(steps_.in_place(steps_.linear(shape_.own_projection, stream)));
      const TensorId sum = steps_.in_place(steps_.norm(projected, shape_.own_norm), own);
      own_embeddings_ = steps_.copy(steps_.view(sum));
    }
    return steps_.norm(stream, shape_.embedding_norm);
  }

  TensorId mix(const Layer& layer, TensorId stream, TensorId normed) {
    if (!layer.attention) return recurrent_steps(steps_, shape_, *layer.recurrence, normed, recurrent_);
    const bool own_norm = layer.second_norm && !layer.sum_norm;
    const TensorId attended = attention_.build(*layer.attention, own_norm ? norm(stream, layer.second_norm) : normed);
    if (!layer.recurrence) return attended;
    return steps_.in_place(attended,
                           recurrent_steps(steps_, shape_, *layer.recurrence, norm(stream, layer.norm), recurrent_));
  }

  TensorId feed(const Layer& layer, TensorId stream, TensorId normed) {
    if (!layer.experts) return dense_steps(steps_, layer.feed_forward, normed);
    const Experts& experts = *layer.experts;
    if (!layer.feed_forward) return expert_steps(steps_, shape_, experts, normed, normed);
    const TensorId dense = steps_.norm(dense_steps(steps_, layer.feed_forward, normed), experts.dense_post_norm);
    const TensorId routed = steps_.apply(steps_.in_place(stream), experts.router_scale);
    const TensorId sparse = expert_steps(steps_, shape_, experts, steps_.norm(stream, experts.norm), routed);
    return steps_.in_place(dense, steps_.norm(sparse, experts.post_norm));
  }

  TensorId block(const Layer& layer, TensorId input) {
    const Sums sums = shape_.architecture.sums;
    const TensorId normed = norm(input, layer.norm);
    if (!layer.attention && !layer.recurrence)
      return steps_.in_place(picked(feed(layer, input, normed)), picked(input));
    const TensorId mixed = mix(layer, input, normed);
    if (!layer.feed_forward && !layer.experts) return steps_.in_place(picked(mixed), picked(input));
    if (sums >= Sums::kParallelOntoAttention) return side_by_side(layer, picked(input), normed, picked(mixed));

    TensorId stream = kNoTensor;
    if (layer.attention && layer.recurrence) {
      stream = picked(steps_.in_place(mixed, input));
    } else {
      const TensorId residual = picked(input);
      TensorId result = steps_.norm(picked(mixed), layer.post_norm);
      if (shape_.scales_residuals) result = steps_.in_place(result);
      stream = sums == Sums::kBothOntoInput ? steps_.in_place(residual, result) : steps_.in_place(result, residual);
      stream = steps_.norm(stream, layer.sum_norm);
      if (layer.sum_norm && layer.second_norm)
        stream = steps_.norm(steps_.in_place(stream, residual), layer.second_norm);
    }
    const bool shares_norm = layer.norm && !layer.feed_forward_norm;
    const TensorId fed =
        steps_.norm(feed(layer, stream, shares_norm ? picked(normed) : norm(stream, layer.feed_forward_norm)),
                    layer.feed_forward_post_norm);
    stream = sums == Sums::kOntoResults ? steps_.in_place(fed, stream) : steps_.in_place(stream, fed);
    return steps_.apply(with_own_embedding(layer, steps_.norm(stream, layer.last_norm)), layer.scale);
  }

  TensorId side_by_side(const Layer& layer, TensorId input, TensorId normed, TensorId mixed) {
    const TensorId fed =
        feed(layer, input, layer.feed_forward_norm ? norm(input, layer.feed_forward_norm) : picked(normed));
    switch (shape_.architecture.sums) {
      case Sums::kParallelOntoAttention:
        return steps_.in_place(steps_.in_place(mixed, fed), input);
      case Sums::kParallelOntoFeedForward:
        return steps_.in_place(steps_.in_place(fed, mixed), input);
      default:
        return steps_.in_place(steps_.in_place(fed, input), mixed);
    }
  }

  TensorId with_own_embedding(const Layer& layer, TensorId stream) {
    if (!layer.own_gate) return stream;
    const TensorId gate = steps_.in_place(steps_.linear(layer.own_gate, stream));
    const TensorId gated = steps_.in_place(gate, picked(steps_.part(own_embeddings_, steps_.bytes(gate))));
    return steps_.in_place(stream, steps_.norm(steps_.linear(layer.own_projection, gated), layer.own_norm));
  }

  const Model& model_;
  const Transformer& shape_;
  std::vector<Space> spaces_;
  Steps steps_;
  TensorId positions_;
  TensorId output_rows_;
  RecurrentInputs recurrent_;
  AttentionSteps attention_;
  TensorId embedded_ = kNoTensor;
  TensorId own_embeddings_ = kNoTensor;
  bool picks_rows_ = false;
};

}  // namespace

Graph batch_graph(const Model& model, const Settings& settings, uint64_t tokens) {
  return Builder(model, settings, tokens).build();
}

}  // namespace tenure::model
