// A GGUF header, through the estimate and the search for settings that fit. The last bytes choose the settings.
#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "fuzz.hpp"
#include "model/fit.hpp"
#include "model/projector.hpp"

namespace tenure::model {
namespace {

using fuzz::require;

Settings choose_settings(const Model& model, fuzz::Input& input) {
  constexpr const char* kTypes[] = {"f16", "f32", "q8_0", "q4_0"};
  Settings settings{.context = 1 + (input.number() - 1) % kMaxContext,
                    .micro_batch = 1 + (input.number() - 1) % kMaxMicroBatch,
                    .flash_attention = input.flag(),
                    .full_window_cache = input.flag(),
                    .key_type = type_named(kTypes[input.below(4)]),
                    .value_type = type_named(kTypes[input.below(4)])};
  settings.sequences = 1 + input.below(4) * input.below(64);
  settings.unified_cache = input.flag();
  settings.cache_on_host = input.flag();
  settings.vulkan = input.flag();
  settings.host_expert_layers = input.below(model.placed_layers());
  std::vector<float> shares(input.below(4));
  for (float& share : shares) share = static_cast<float>(input.below(4));
  settings.gpu_layers = share_layers(input.below(model.placed_layers() + 1), shares);
  return settings;
}

void plan_model(const Gguf& gguf, const Model& model, fuzz::Input input) {
  const Settings settings = choose_settings(model, input);
  if (!objection(model, settings).empty()) return;
  const std::vector<Need> needs = estimate(model, settings);
  Capacities capacities;
  uint64_t weights = 0;
  for (const Need& need : needs) {
    require((need.weights | need.kv | need.compute) >> 62 == 0, "no figure has wrapped");
    weights += need.weights;
    capacities.push_back(need.total() / 256 * input.below(256) * 2);
  }
  const bool all_run = std::ranges::all_of(model.layers, &Layer::runs);
  require(weights >= gguf.tensor_bytes || !all_run, "every tensor is counted");
  if (fits(needs, capacities) || !input.flag()) return;
  for (const Remedy& remedy : find_remedies(model, settings, capacities)) {
    require(fits(remedy.needs, capacities) && objection(model, remedy.settings).empty(), "a remedy works");
    llama_flags(model, remedy.settings);
  }
}

}  // namespace
}  // namespace tenure::model

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tenure;
  const fuzz::Input input(data, size);
  try {
    const model::Gguf gguf = model::read_gguf(fuzz::file_with(input.rest()));
    if (gguf.value("clip.has_vision_encoder")) {
      fuzz::require(projector_bytes(describe_projector(gguf, 0), {}) >= gguf.tensor_bytes, "a projector is counted");
    }
    model::plan_model(gguf, describe(gguf), input);
  } catch (const InputError& refusal) {
    fuzz::require(printable(refusal.what()) == refusal.what(), "a refusal is printable");
  }
  return 0;
}
