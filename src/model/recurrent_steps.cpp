#include "model/families.hpp"

namespace tenure::model {
namespace {

class RecurrenceBuilder {
 public:
  RecurrenceBuilder(Steps& steps, const Recurrence& layer, TensorId order)
      : steps_(steps),
        layer_(layer),
        order_(order),
        sequences_(steps.settings().sequences),
        length_(steps.tokens() / sequences_) {}

  TensorId mamba(TensorId normed) {
    const TensorId history = load(layer_.history);
    const TensorId both = steps_.linear(layer_.in, steps_.view(normed), length_);
    const TensorId x = steps_.in_place(convolve(extend(history, slice(both, layer_.inner))));
    const TensorId selected = steps_.linear(layer_.selection, x, length_);
    const uint64_t state = layer_.state / layer_.inner;
    const TensorId step =
        steps_.linear(layer_.step, steps_.norm(slice(selected, layer_.heads), layer_.step_norm), length_);
    const TensorId y = scan(steps_.view(x), step, steps_.norm(slice(selected, state), layer_.b_norm),
                            steps_.norm(slice(selected, state), layer_.c_norm));
    return finish(gate(slice(both, layer_.inner), steps_.in_place(y, steps_.apply(x, layer_.skip))));
  }

  TensorId mamba2(TensorId normed) {
    const TensorId history = load(layer_.history);
    const TensorId all = steps_.linear(layer_.in, steps_.view(normed), length_);
    const TensorId mixed = steps_.in_place(convolve(extend(history, slice(all, layer_.channels))));
    const TensorId x = slice(mixed, layer_.inner);
    const TensorId step = steps_.apply(steps_.copy(slice(all, layer_.heads)), layer_.step.bias);
    const TensorId y = scan(x, step, slice(mixed, key_width()), slice(mixed, key_width()));
    const TensorId gated = gate(slice(all, layer_.inner), steps_.in_place(y, steps_.apply(x, layer_.skip)));
    return finish(steps_.view(steps_.norm(steps_.view(gated), layer_.norm)));
  }

  TensorId delta_net(TensorId normed, bool repeats_keys, bool fused) {
    const auto [fresh, z] = delta_inputs(normed);
    const TensorId betas = steps_.linear(layer_.beta, normed);
    const TensorId beta = steps_.in_place(layer_.alpha ? steps_.view(betas) : steps_.copy(slice(betas, layer_.heads)));
    const TensorId alpha =
        layer_.alpha ? steps_.view(steps_.linear(layer_.alpha, normed)) : steps_.copy(slice(betas, layer_.heads));
    const TensorId decay = steps_.apply(steps_.in_place(steps_.apply(alpha, layer_.step.bias)), layer_.decay);
    const TensorId extended = extend(load(layer_.history), fresh);
    const TensorId state = load(layer_.state);
    const TensorId mixed = steps_.in_place(convolve(extended));
    const auto unit_heads = [&] {
      const TensorId heads = steps_.copy(slice(mixed, key_width()));
      if ((fused && !repeats_keys) || key_width() == layer_.inner) return heads;
      const TensorId repeated = steps_.result(steps_.activations(layer_.inner), {heads});
      return repeats_keys ? steps_.view(repeated) : repeated;
    };
    const DeltaInputs in{unit_heads(),
                         unit_heads(),
                         slice(mixed, layer_.inner),
                         steps_.view(decay),
                         layer_.alpha ? beta : steps_.view(beta),
                         state};
    const TensorId scanned =
        fused || length_ == 1
            ? save_states(steps_.result(with_states(), {in.query, in.key, in.value, in.decay, in.beta, in.state}))
            : chunked_delta_steps(steps_, layer_, in);
    const TensorId output = steps_.norm(scanned, layer_.norm);
    return finish(steps_.view(steps_.in_place(output, steps_.in_place(steps_.view(z)))));
  }

  TensorId short_convolution(TensorId normed) {
    const TensorId all = steps_.linear(layer_.in, steps_.view(normed), length_);
    const TensorId fresh = steps_.in_place(slice(all, layer_.inner), slice(all, layer_.inner));
    return finish(steps_.in_place(slice(all, layer_.inner), convolve(extend(load(layer_.history), fresh))));
  }

 private:
  uint64_t key_width() const { return (layer_.channels - layer_.inner) / 2; }
  uint64_t with_states() const { return steps_.activations(layer_.inner) + layer_.state * sequences_ * kFloat; }
  TensorId slice(TensorId whole, uint64_t width) { return steps_.slice(whole, steps_.activations(width)); }
  TensorId gate(TensorId z, TensorId y) { return steps_.result(steps_.bytes(y), {steps_.copy(z), y}); }
  TensorId finish(TensorId y) { return steps_.view(steps_.linear(layer_.out, y, length_)); }

  // The states of new sequences are cleared first, and those outside the batch are moved afterwards.
  template <class Reader>
  TensorId read_states(uint64_t floats, bool viewed_anew, const Reader& reader) {
    const auto states = [&] { return steps_.cache(floats * sequences_ * kFloat, steps_.cache_space()); };
    const TensorId all = states();
    steps_.store({});
    const TensorId read = steps_.emit(reader(all));
    steps_.store({steps_.result(0, {viewed_anew ? states() : all, order_})});
    return read;
  }

  TensorId load(uint64_t floats) {
    return steps_.view(read_states(
        floats, false, [&](TensorId states) { return steps_.result(steps_.bytes(states), {states, order_}); }));
  }

  // Puts the last tokens of the batch before in front of these, and saves the new last ones.
  TensorId extend(TensorId history, TensorId fresh) {
    const TensorId extended = steps_.result(steps_.bytes(history) + steps_.bytes(fresh), {history, steps_.view(fresh)});
    steps_.store({steps_.view(extended)});
    return extended;
  }

  TensorId convolve(TensorId extended) {
    const Weight& kernel = layer_.convolution.matrix;
    const TensorId step = steps_.result(steps_.activations(layer_.channels), {extended, steps_.weight(kernel)});
    return steps_.apply(steps_.beside(kernel, steps_.tokens(), step), layer_.convolution.bias);
  }

  TensorId scan(TensorId x, TensorId step, TensorId b, TensorId c) {
    const TensorId both = read_states(layer_.state, true, [&](TensorId states) {
      const Sources sources{states, x, step, steps_.weight(layer_.decay), b, c, order_};
      return steps_.beside(layer_.decay, 1, steps_.result(with_states(), sources));
    });
    return save_states(both);
  }

  // A scan gives its output and then the new states.
  TensorId save_states(TensorId both) {
    steps_.store({steps_.part(both, layer_.state * sequences_ * kFloat)});
    return steps_.part(both, steps_.activations(layer_.inner));
  }

  // What the convolution reads, and the output's gate. Older files have one matrix for both, with the heads mingled.
  std::pair<TensorId, TensorId> delta_inputs(TensorId normed) {
    const TensorId all = steps_.linear(layer_.in, normed);
    if (layer_.gate) return {all, steps_.linear(layer_.gate, normed)};
    const auto part = [&](uint64_t width) { return steps_.copy(slice(all, width)); };
    const TensorId keys = steps_.result(steps_.activations(2 * key_width()), {part(key_width()), part(key_width())});
    return {steps_.result(steps_.activations(layer_.channels), {keys, part(layer_.inner)}), part(layer_.inner)};
  }

  Steps& steps_;
  const Recurrence& layer_;
  TensorId order_;
  uint64_t sequences_;
  uint64_t length_;  // of each sequence
};

}  // namespace

TensorId recurrent_steps(Steps& steps, const Transformer& shape, const Recurrence& layer, TensorId normed,
                         const RecurrentInputs& inputs) {
  RecurrenceBuilder builder(steps, layer, inputs.order);
  switch (layer.kind) {
    case Recurrence::Kind::kMamba:
      return builder.mamba(normed);
    case Recurrence::Kind::kMamba2:
      return builder.mamba2(normed);
    case Recurrence::Kind::kDeltaNet:
      return builder.delta_net(steps.emit(normed), shape.has(kRepeatsKeys), inputs.fused);
    case Recurrence::Kind::kShortConvolution:
      break;
  }
  return builder.short_convolution(normed);
}

}  // namespace tenure::model
