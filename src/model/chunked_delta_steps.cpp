#include "base/arithmetic.hpp"
#include "model/families.hpp"

namespace tenure::model {
namespace {

constexpr uint64_t kChunk = 64;

}  // namespace

TensorId chunked_delta_steps(Steps& steps, const Recurrence& layer, const DeltaInputs& inputs) {
  const uint64_t sequences = steps.settings().sequences;
  const uint64_t chunks = divide_up(steps.tokens() / sequences, kChunk);
  const uint64_t per_head = chunks * kChunk * sequences * layer.heads * kFloat;
  const uint64_t vectors = chunks * kChunk * sequences * layer.inner * kFloat;
  const uint64_t squares = per_head * kChunk;
  const auto padded = [&](TensorId id, uint64_t size) { return steps.result(size, {steps.view(id)}); };
  const auto transposed = [&](TensorId id) { return steps.copy(steps.view(id)); };

  const TensorId query = steps.view(padded(steps.in_place(inputs.query), vectors));
  const TensorId whole_key = padded(inputs.key, vectors);
  const TensorId key = steps.view(whole_key);
  const TensorId beta = padded(inputs.beta, per_head);
  const TensorId weighed_value = steps.view(steps.in_place(padded(inputs.value, vectors), beta));
  const TensorId weighed_key = steps.view(steps.in_place(whole_key, beta));
  const TensorId decays = steps.copy(transposed(padded(inputs.decay, per_head)));
  const TensorId mask = steps.in_place(steps.copy(steps.in_place(padded(decays, squares), decays)));
  const auto masked = [&](TensorId other) {
    return steps.copy(steps.in_place(steps.result(squares, {key, other}), mask));
  };

  const TensorId scores = masked(query);
  const TensorId lower = masked(weighed_key);
  const TensorId identity =
      steps.result(kChunk * kChunk * kFloat, {steps.in_place(steps.part(lower, kChunk * kFloat))});
  const TensorId inverse =
      steps.in_place(steps.result(squares, {steps.in_place(lower, identity), steps.in_place(lower)}), identity);
  const TensorId output = steps.result(vectors, {transposed(weighed_value), inverse});
  const TensorId growth = steps.in_place(decays);
  const TensorId decayed_key = steps.result(vectors, {steps.in_place(transposed(weighed_key), growth), inverse});
  const TensorId grown_query = steps.in_place(query, transposed(growth));
  const TensorId last = padded(decays, per_head / kChunk);
  const TensorId last_growth = steps.in_place(last);
  const TensorId late_key = transposed(steps.in_place(key, transposed(steps.in_place(steps.in_place(decays, last)))));
  const TensorId value = transposed(output);

  const uint64_t size = vectors / chunks;
  const auto piece = [&](TensorId whole) { return steps.part(whole, steps.bytes(whole) / chunks); };
  std::vector<TensorId> pieces;
  TensorId state = steps.view(inputs.state);
  for (uint64_t chunk = 0; chunk < chunks; ++chunk) {
    const TensorId fresh = steps.in_place(piece(value), steps.result(size, {piece(decayed_key), state}));
    pieces.push_back(
        steps.in_place(steps.result(size, {state, piece(grown_query)}), steps.result(size, {fresh, piece(scores)})));
    const TensorId gain = steps.result(steps.bytes(state), {piece(late_key), fresh});
    state = steps.emit(steps.in_place(steps.in_place(state, piece(last_growth)), gain));
  }
  steps.store({steps.view(state)});
  for (const TensorId written : pieces) steps.emit(steps.result(0, {output, written}));
  return steps.part(output, steps.activations(layer.inner));
}

}  // namespace tenure::model
