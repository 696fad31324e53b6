#include "model/estimate.hpp"

#include <algorithm>

#include "model/graph.hpp"

namespace tenure::model {
namespace {

uint64_t cache_bytes(const Transformer& shape, const Settings& settings, const Layer& layer) {
  uint64_t bytes = 0;
  if (layer.recurrence) bytes += (layer.recurrence->history + layer.recurrence->state) * settings.sequences * 4;
  if (layer.attention && !layer.attention->borrows_cache && !shape.has(kNoCache)) {
    const uint64_t cells = cache_cells(shape, settings, layer.attention->windowed) * settings.streams();
    bytes += settings.key_type->bytes(layer.attention->key_row() * cells) +
             settings.value_type->bytes(cached_values(shape, settings, *layer.attention) * cells);
  }
  return bytes;
}

}  // namespace

std::vector<Need> weights_and_cache(const Model& model, const Settings& settings) {
  const std::vector<Space> spaces = place_layers(model, settings);
  std::vector<Need> needs(settings.gpu_layers.size() + 1);
  const auto hold = [&](Space space, const Stored& stored) {
    needs[space].weights += stored.aligned_to(settings.alignment(space));
  };
  hold(kHost, model.input);
  hold(spaces.back(), model.output);
  Stored tied;
  tied.add(model.tied_bytes);
  if (spaces.back() != kHost || (model.transformer && model.transformer->has(kCopiesEmbedding)))
    hold(spaces.back(), tied);
  std::optional<Space> with_factors;
  for (size_t index = 0; index < model.layers.size(); ++index) {
    const Layer& layer = model.layers[index];
    for (size_t stay = 0; stay < kStays; ++stay) {
      if (!layer.stored[stay]) continue;
      hold(settings.keeps_on_host(static_cast<Stay>(stay), index) ? kHost : spaces[index], layer.stored[stay]);
    }
    if (!model.transformer || !layer.runs) continue;
    const Transformer& shape = *model.transformer;
    needs[settings.cache_on_host ? kHost : spaces[index]].kv += cache_bytes(shape, settings, layer);
    if (with_factors != spaces[index] && !(shape.has(kNormsValues) && layer.attention && layer.attention->windowed)) {
      with_factors = spaces[index];
      hold(spaces[index], shape.all_rope_factors);
    }
  }
  return needs;
}

std::vector<Need> estimate(const Model& model, const Settings& settings) {
  std::vector<Need> needs = weights_and_cache(model, settings);
  if (!model.transformer) return needs;
  const bool all_on_gpus = settings.offloaded_layers() == model.placed_layers() && !settings.cache_on_host &&
                           settings.host_expert_layers == 0 && settings.host_patterns.empty();
  const auto reserve_for = [&](uint64_t tokens) {
    Graph graph = batch_graph(model, settings, tokens);
    schedule(graph, needs.size(), all_on_gpus && settings.gpu_layers.size() > 1);
    const std::vector<uint64_t> sizes = buffer_sizes(graph, settings);
    for (size_t space = 0; space < needs.size(); ++space)
      needs[space].compute = std::max(needs[space].compute, sizes[space]);
  };
  reserve_for(batch_tokens(model, settings));
  // The host's layers go to a GPU for a prompt, but generate on the host, which may then need more.
  if (!settings.gpu_layers.empty() && !all_on_gpus) reserve_for(settings.sequences);
  return needs;
}

}  // namespace tenure::model
