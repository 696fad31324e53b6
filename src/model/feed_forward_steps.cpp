#include "model/families.hpp"

namespace tenure::model {
namespace {

// `multiply` applies one of the three matrices.
template <class Multiply>
TensorId feed(Steps& steps, const FeedForward& layer, TensorId normed, const Multiply& multiply) {
  const TensorId up = multiply(layer.up, normed);
  if (layer.gate) return multiply(layer.down, steps.result(steps.bytes(up), {multiply(layer.gate, normed), up}));
  const bool fused = layer.up.matrix.rows != layer.down.matrix.columns;
  return multiply(layer.down, fused ? steps.result(steps.bytes(up) / 2, {up}) : steps.in_place(up));
}

TensorId best_of(Steps& steps, TensorId scores, uint64_t kept) {
  return steps.slice(steps.copy(scores), steps.activations(kept));
}

// Leaves only the experts of the groups whose best two score highest.
TensorId within_groups(Steps& steps, const Transformer& shape, TensorId scores) {
  const TensorId grouped = steps.view(scores);
  const TensorId best =
      steps.result(steps.activations(2 * shape.expert_groups), {grouped, best_of(steps, grouped, shape.experts)});
  const TensorId sums = steps.result(steps.activations(shape.expert_groups), {steps.view(best)});
  const TensorId groups = best_of(steps, steps.view(sums), shape.groups_used);
  const TensorId rows =
      steps.result(steps.activations(shape.experts / shape.expert_groups * shape.groups_used), {grouped, groups});
  steps.emit(rows);
  return steps.view(steps.in_place(steps.in_place(grouped), rows, groups));
}

TensorId shares_of(Steps& steps, const Transformer& shape, TensorId odds, TensorId chosen) {
  TensorId shares = steps.result(steps.activations(shape.experts_used), {steps.view(odds), chosen});
  if (shape.has(kSoftmaxOfChosen)) shares = steps.view(steps.in_place(steps.view(shares)));
  if (shape.normalises_shares) {
    shares = steps.view(shares);
    shares = steps.view(steps.in_place(shares, steps.view(steps.result(steps.activations(1), {shares}))));
  }
  return shape.scales_shares ? steps.in_place(shares) : shares;
}

TensorId routed_sum(Steps& steps, const Transformer& shape, const Experts& layer, TensorId input, TensorId routed) {
  const TensorId logits = steps.linear(layer.router, routed);
  const TensorId odds = shape.has(kSoftmaxOfChosen) ? logits : steps.in_place(logits);
  TensorId scores = shape.has(kChunked) ? logits : steps.apply(odds, layer.choice_bias);
  if (shape.expert_groups > 1) scores = within_groups(steps, shape, scores);
  const TensorId chosen = best_of(steps, scores, shape.experts);
  const TensorId shares = steps.emit(shares_of(steps, shape, odds, chosen));

  const uint64_t size = steps.bytes(input);
  input = steps.view(input);
  if (shape.has(kChunked)) input = steps.in_place(steps.result(size * shape.experts_used, {input}), shares);
  TensorId outputs = feed(steps, layer.stacked, input, [&](const Linear& stack, TensorId operand) {
    const uint64_t bytes = steps.activations(stack.matrix.rows * shape.experts_used);
    return steps.apply(steps.product(stack.matrix, operand, steps.tokens(), bytes, chosen), stack.bias, chosen);
  });
  if (layer.output_scale) {
    const TensorId scales =
        steps.result(steps.activations(shape.experts), {steps.view(steps.weight(layer.output_scale))});
    outputs = steps.in_place(outputs, steps.result(steps.activations(shape.experts_used), {scales, chosen}));
  }
  if (!shape.has(kChunked)) outputs = steps.in_place(outputs, shares);
  steps.emit(outputs);

  TensorId sum = steps.slice(outputs, size);
  if (shape.experts_used == 1) return steps.copy(sum);
  for (uint64_t expert = 1; expert < shape.experts_used; ++expert) {
    sum = steps.emit(steps.in_place(sum, steps.slice(outputs, size)));
  }
  return sum;
}

}  // namespace

TensorId dense_steps(Steps& steps, const FeedForward& layer, TensorId normed) {
  return feed(steps, layer, normed,
              [&](const Linear& matrix, TensorId operand) { return steps.linear(matrix, operand); });
}

TensorId expert_steps(Steps& steps, const Transformer& shape, const Experts& layer, TensorId normed, TensorId routed) {
  TensorId sum = routed_sum(steps, shape, layer, layer.narrow ? steps.linear(layer.narrow, normed) : normed, routed);
  if (layer.widen) sum = steps.linear(layer.widen, sum);
  if (!layer.shared) return sum;
  TensorId shared = dense_steps(steps, layer.shared, normed);
  if (layer.shared_gate) shared = steps.in_place(shared, steps.in_place(steps.linear(layer.shared_gate, normed)));
  return steps.in_place(sum, shared);
}

}  // namespace tenure::model
