#include "model/families.hpp"

namespace tenure::model {
namespace {

constexpr uint64_t kCacheIndex = 8;

// A quantised cache holds rotated values, if its heads are a multiple of this.
constexpr uint64_t kRotationWidth = 64;

}  // namespace

const AttentionSteps::Cache& AttentionSteps::cache_for(const Attention& attention) {
  Cache& cache = caches_[attention.windowed];
  if (cache.mask) return cache;
  const Settings& settings = steps_.settings();
  const uint64_t tokens = steps_.tokens();
  cache.cells = shape_.has(kNoCache) ? tokens : cache_cells(shape_, settings, attention.windowed);
  cache.mask = steps_.input(steps_.activations(cache.cells));
  if (settings.flash_attention) cache.mask = steps_.result(cache.cells * tokens * kHalf, {cache.mask});
  if (shape_.has(kNoCache)) return cache;
  cache.key_rows = steps_.input(tokens * kCacheIndex);
  // Transposed values are stored an element at a time.
  cache.value_rows = steps_.input(tokens * kCacheIndex * (settings.flash_attention ? 1 : shape_.widest_value_row));
  if (attention.value_row() == 0) return cache;
  if (settings.key_type->quantised() && attention.key_width % kRotationWidth == 0) {
    const uint64_t widest = attention.key_width & -attention.key_width;
    cache.key_rotation = steps_.input(widest * widest * kFloat);
  }
  if (settings.value_type->quantised() && attention.value_width % kRotationWidth == 0) {
    cache.value_rotation = steps_.input(kRotationWidth * kRotationWidth * kFloat);
  }
  return cache;
}

TensorId AttentionSteps::rope(TensorId operand) { return steps_.in_place(operand, positions_, rope_factors_); }

TensorId AttentionSteps::packed(Heads heads) {
  return heads.gaps && steps_.tokens() > 1 ? steps_.copy(heads.id) : heads.id;
}

AttentionSteps::Heads AttentionSteps::rotate(Heads heads, TensorId rotation) {
  if (!rotation || !heads.id) return heads;
  return {steps_.view(steps_.result(steps_.bytes(heads.id), {rotation, steps_.view(packed(heads))}))};
}

AttentionSteps::Heads AttentionSteps::positioned(const Attention& attention, Heads projected, const Linear& scale,
                                                 uint64_t heads) {
  const uint64_t size = steps_.activations(heads * attention.key_width);
  const bool whole = attention.query_norm.matrix.columns > attention.key_width;
  TensorId id = projected.id;
  if (whole) id = steps_.norm(shape_.has(kNoCache) || projected.gaps ? steps_.slice(id, size) : id, scale);
  id = steps_.slice(id, size);
  if (!whole && !shape_.has(kNormsAfterRope)) id = steps_.norm(id, scale);
  if (attention.rotary) id = rope(id);
  if (shape_.has(kNormsAfterRope)) id = steps_.norm(id, scale);
  return {id, projected.gaps && !scale && !attention.rotary};
}

TensorId AttentionSteps::build(const Attention& attention, TensorId normed) {
  if (factors_space_ != steps_.space()) rope_factors_ = steps_.weight(shape_.rope_factors);
  factors_space_ = steps_.space();
  if (attention.latent) return steps_.linear(attention.output, latent(attention, normed));

  const TensorId fused = attention.fused ? steps_.linear(attention.fused, normed) : kNoTensor;
  const auto project = [&](const Linear& own) {
    return fused ? Heads{fused, true} : Heads{steps_.linear(own, normed)};
  };
  const Heads queries = project(attention.query);
  Heads query = positioned(attention, queries, attention.query_norm, attention.heads);
  if (shape_.has(kChunked) && !attention.rotary) {
    if (!temperature_) temperature_ = steps_.input(steps_.activations(1));
    query.id = steps_.in_place(query.id, temperature_);
  }
  Heads key;
  Heads value;
  if (!attention.borrows_cache) {
    const Heads keys = project(attention.key);
    key = positioned(attention, keys, attention.key_norm, attention.kv_heads);
    value = fused || attention.value ? project(attention.value) : keys;
    value.id = steps_.slice(value.id, steps_.activations(attention.value_row()));
    if (shape_.has(kNormsValues)) value.id = steps_.in_place(value.id);
  }

  TensorId attended = through_cache(attention, query, key, value);
  if (attention.gated) {
    const TensorId gate = steps_.in_place(steps_.copy(steps_.slice(queries.id, steps_.bytes(attended))));
    attended = steps_.in_place(attended, shape_.has(kRepeatsKeys) ? steps_.view(gate) : gate);
  }
  return steps_.linear(attention.output, attended);
}

TensorId AttentionSteps::latent(const Attention& attention, TensorId normed) {
  const Latent& latent = *attention.latent;
  const auto slice = [&](TensorId whole, uint64_t width) { return steps_.slice(whole, steps_.activations(width)); };
  const auto joined = [&](TensorId first, TensorId second) {
    return steps_.result(steps_.bytes(first) + steps_.bytes(second), {first, second});
  };
  const TensorId narrow =
      latent.query_down ? steps_.norm(steps_.linear(latent.query_down, normed), latent.query_norm) : normed;
  const TensorId queries = steps_.linear(attention.query, narrow);
  const TensorId plain_query = slice(queries, attention.heads * latent.plain_width);
  const TensorId placed_query = rope(slice(queries, attention.heads * latent.rope_width));
  const TensorId both = steps_.linear(latent.down, normed);
  const TensorId placed_key = rope(slice(both, latent.rope_width));
  const TensorId short_vector = steps_.norm(slice(both, latent.rank), latent.norm);
  if (latent.key_up) {
    const TensorId absorbed = steps_.product(latent.key_up.matrix, plain_query, steps_.tokens(),
                                             steps_.activations(attention.heads * latent.rank));
    const TensorId value = steps_.view(short_vector);
    return through_cache(attention, {joined(steps_.view(absorbed), placed_query)}, {joined(value, placed_key)},
                         {value});
  }
  const TensorId expanded = steps_.linear(latent.up, short_vector);
  const TensorId key = joined(slice(expanded, attention.heads * latent.plain_width),
                              steps_.result(steps_.bytes(placed_query), {placed_key}));
  return through_cache(attention, {joined(plain_query, placed_query)}, {key},
                       {steps_.copy(slice(expanded, attention.heads * attention.value_width))});
}

// The whole of a layer's cache, as attention reads it.
TensorId AttentionSteps::cached(const Attention& attention, const TensorType& type, uint64_t row) {
  const Settings& settings = steps_.settings();
  const uint64_t elements = row * cache_for(attention).cells * settings.streams();
  const bool borrowed = attention.borrows_cache && !settings.cache_on_host;
  const TensorId cache =
      steps_.cache(type.bytes(elements), borrowed ? spaces_[*attention.borrows_cache] : steps_.cache_space());
  return settings.flash_attention && type.name == "f32" ? steps_.result(elements * kHalf, {cache}) : cache;
}

TensorId AttentionSteps::through_cache(const Attention& attention, Heads query, Heads key, Heads value) {
  const Settings& settings = steps_.settings();
  const Cache& cache = cache_for(attention);
  query = rotate(query, cache.key_rotation);
  key = rotate(key, cache.key_rotation);
  value = rotate(value, cache.value_rotation);
  const bool keys_first = shape_.window > 0 || shape_.has(kNoCache);
  steps_.emit(query.id);
  steps_.emit(keys_first ? key.id : value.id);
  steps_.emit(keys_first ? value.id : key.id);
  if (shape_.has(kNoCache)) {
    const auto read = [&](TensorId id) {
      return settings.flash_attention ? steps_.result(steps_.bytes(id) / kFloat * kHalf, {id}) : id;
    };
    return attend(attention, query.id, read(key.id), read(value.id), false);
  }

  if (key.id) steps_.store({steps_.view(key.id), cache.key_rows});
  const TensorId keys = cached(attention, *settings.key_type, attention.key_row());
  if (attention.value_row() == 0) {
    return attend(attention, query.id, keys, cached(attention, *settings.key_type, attention.latent->rank), false);
  }
  if (value.id) {
    TensorId fresh = settings.flash_attention ? value.id : packed(value);
    const uint64_t row = cached_values(shape_, settings, attention);
    if (row > attention.value_row()) fresh = steps_.result(steps_.activations(row), {fresh});
    steps_.store({steps_.view(fresh), cache.value_rows});
  }
  const TensorId values = cached(attention, *settings.value_type, attention.value_row());
  return rotate({attend(attention, query.id, keys, values, true)}, cache.value_rotation).id;
}

TensorId AttentionSteps::attend(const Attention& attention, TensorId query, TensorId keys, TensorId values,
                                bool transposed) {
  const Settings& settings = steps_.settings();
  const Cache& cache = cache_for(attention);
  const uint64_t size = steps_.activations(attention.heads * attention.value_width);
  const auto with_sinks = [&](TensorId step, uint64_t rows) {
    return attention.sinks ? steps_.beside(attention.sinks, rows, step) : step;
  };
  const auto expand = [&](TensorId mixed) {
    if (attention.value_row() != 0) return mixed;
    const uint64_t streams = settings.streams();
    const TensorId expanded =
        steps_.product(attention.latent->value_up.matrix, steps_.view(mixed), steps_.tokens() / streams,
                       steps_.activations(attention.output.matrix.columns));
    // Vulkan cannot apply one matrix to several streams.
    return settings.vulkan && streams > 1 ? steps_.pinned(expanded, kHost) : expanded;
  };
  const TensorId sinks = steps_.weight(attention.sinks);
  const uint64_t rows = attention.heads * steps_.tokens();
  if (settings.flash_attention) {
    TensorId mixed = with_sinks(steps_.result(size, {steps_.view(query), keys, values, cache.mask, sinks}), rows);
    if (attention.value_row() == 0) mixed = steps_.copy(steps_.view(expand(mixed)));
    return steps_.emit(steps_.view(mixed));
  }
  TensorId scores = steps_.result(steps_.activations(cache.cells * attention.heads), {keys, steps_.view(query)});
  // Nor can it multiply by a quantised cache that has gaps, or transpose one.
  const bool awkward = settings.vulkan && settings.key_type->quantised() && !shape_.has(kNoCache);
  if (awkward && attention.kv_heads * settings.streams() > 1) steps_.pinned(scores, kHost);
  if (!transposed && awkward) {
    // ggml's size for such a view, and so for its copy, leaves out nearly all of the last stream.
    const uint64_t view = steps_.bytes(keys) / settings.streams() * (settings.streams() - 1) + cache.cells * 16;
    values = steps_.pinned(steps_.result(steps_.bytes(values), {steps_.cache(view, steps_.cache_space())}), kHost);
  } else if (!transposed) {
    values = steps_.copy(values);
  }
  scores = with_sinks(steps_.in_place(scores, cache.mask, sinks), rows);
  const TensorId mixed = expand(steps_.result(size, {values, scores}));
  const TensorId merged = steps_.copy(steps_.view(mixed));
  return steps_.emit(settings.cache_on_host ? steps_.pinned(merged, kHost) : merged);
}

}  // namespace tenure::model
