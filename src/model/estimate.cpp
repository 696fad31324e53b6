#include "model/estimate.hpp"

#include <algorithm>

#include "model/graph.hpp"

namespace tenure::model {

std::vector<Need> weights_and_cache(const Model& model, const Settings& settings) {
  const std::vector<Space> spaces = place_layers(model, settings);
  std::vector<Need> needs(settings.gpu_layers.size() + 1);
  needs[kHost].weights = model.input_bytes;
  needs[spaces.back()].weights += model.output_bytes + (spaces.back() == kHost ? 0 : model.tied_bytes);
  for (size_t index = 0; index < model.layers.size(); ++index) {
    Need& need = needs[spaces[index]];
    need.weights += model.layers[index].bytes;
    if (!model.transformer) continue;
    const Transformer& shape = *model.transformer;
    const uint64_t elements = shape.kv_width() * cache_cells(shape, settings, model.layers[index].windowed);
    need.kv += settings.key_type->bytes(elements) + settings.value_type->bytes(elements);
    if (index == 0 || spaces[index] != spaces[index - 1]) {
      for (const Weight& factors : shape.rope_factors) need.weights += factors.bytes;
    }
  }
  return needs;
}

std::vector<Need> estimate(const Model& model, const Settings& settings) {
  std::vector<Need> needs = weights_and_cache(model, settings);
  if (!model.transformer) return needs;
  const bool pipelined = settings.gpu_layers.size() > 1 && settings.offloaded_layers() == model.placed_layers();
  const auto reserve_for = [&](uint64_t tokens) {
    Graph graph = batch_graph(model, settings, tokens);
    schedule(graph, needs.size(), pipelined);
    const std::vector<uint64_t> sizes = buffer_sizes(graph, needs.size());
    for (size_t space = 0; space < needs.size(); ++space)
      needs[space].compute = std::max(needs[space].compute, sizes[space]);
  };
  reserve_for(settings.batch_tokens());
  // The host's layers go to a GPU for a prompt, but generate on the host, which may then need more.
  if (!settings.gpu_layers.empty() && settings.offloaded_layers() < model.placed_layers()) reserve_for(1);
  return needs;
}

}  // namespace tenure::model
