#include "model/fit.hpp"

#include <algorithm>
#include <optional>

#include "base/arithmetic.hpp"
#include "base/text.hpp"

namespace tenure::model {
namespace {

constexpr uint64_t kLeastMicroBatch = 32;

class Search {
 public:
  Search(const Model& model, const Capacities& capacities, const Estimator& estimator)
      : model_(model), capacities_(capacities), estimator_(estimator) {}

  bool works(const Settings& settings) const {
    if (!objection(model_, settings).empty() || !fits(estimator_.quick(settings), capacities_)) return false;
    const std::optional<std::vector<Need>> needs = estimator_.full(settings);
    return needs && fits(*needs, capacities_);
  }

  std::optional<Settings> if_works(const Settings& settings) const {
    return works(settings) ? std::optional(settings) : std::nullopt;
  }

  std::optional<Settings> most_layers(const Settings& asked) const {
    if (asked.gpu_layers.empty()) return std::nullopt;
    const uint32_t all = model_.placed_layers();
    if (std::optional<Settings> whole = with_layers(asked, all)) return whole;
    // The compute buffers change little with the count, so carrying them over skips most counts without a replay.
    // What that skips in error, the climb afterwards finds.
    std::vector<uint64_t> reserved(capacities_.size());
    for (uint32_t layers = all; layers-- > 0;) {
      if (layers == 0) std::ranges::fill(reserved, 0);
      std::optional<Settings> best = with_layers(asked, layers, reserved);
      if (!best) continue;
      while (++layers < all) {
        std::optional<Settings> more = with_layers(asked, layers);
        if (!more) break;
        best = std::move(more);
      }
      return best;
    }
    return std::nullopt;
  }

  // With every layer on the GPUs, the experts of as few as possible go back to the host.
  std::optional<Settings> fewest_host_experts(Settings settings) const {
    if (settings.gpu_layers.empty() || !model_.has_experts()) return std::nullopt;
    const uint32_t all = model_.placed_layers();
    std::vector<uint64_t> reserved(capacities_.size());
    while (++settings.host_expert_layers < all) {
      if (std::optional<Settings> found = with_layers(settings, all, reserved)) return found;
    }
    return std::nullopt;
  }

  // Each keeps the context that it had.
  std::optional<Settings> fewer_sequences(const Settings& asked) const {
    Settings settings = asked;
    for (settings.sequences /= 2; settings.sequences > 0; settings.sequences /= 2) {
      if (!asked.unified_cache) settings.context = asked.context / asked.sequences * settings.sequences;
      if (works(settings)) return settings;
    }
    return std::nullopt;
  }

  std::optional<Settings> smaller_prompt_cache(Settings settings) const {
    if (settings.prompt_cache.value_or(0) == 0) return std::nullopt;
    settings.prompt_cache = 0;
    const std::optional<std::vector<Need>> needs = estimator_.full(settings);
    if (!needs || !fits(*needs, capacities_)) return std::nullopt;
    settings.prompt_cache = (capacities_[kHost] - (*needs)[kHost].total()) / kMiB * kMiB;
    return if_works(settings);
  }

  std::optional<Settings> longest_context(Settings settings) const {
    uint64_t fitting = 0;
    uint64_t too_long = divide_up(settings.context, kContextStep);
    while (fitting + 1 < too_long) {
      const uint64_t middle = (fitting + too_long) / 2;
      settings.context = middle * kContextStep;
      (works(settings) ? fitting : too_long) = middle;
    }
    settings.context = fitting * kContextStep;
    return fitting > 0 ? std::optional(settings) : std::nullopt;
  }

  // Only types that llama.cpp's GPU builds have flash attention for, the most precise first.
  std::optional<Settings> smaller_cache(const Settings& asked) const {
    for (const std::string_view name : {"f16", "q8_0", "q4_0"}) {
      const TensorType* type = type_named(name);
      Settings settings = asked;
      for (const TensorType** current : {&settings.key_type, &settings.value_type}) {
        if (type->bytes(kContextStep) < (*current)->bytes(kContextStep)) *current = type;
      }
      settings.flash_attention |= settings.value_type->quantised();
      if (settings.key_type == asked.key_type && settings.value_type == asked.value_type) continue;
      if (works(settings)) return settings;
    }
    return std::nullopt;
  }

  std::optional<Settings> smaller_micro_batch(Settings settings) const {
    for (settings.micro_batch = batch_tokens(model_, settings) / 2; settings.micro_batch >= kLeastMicroBatch;
         settings.micro_batch /= 2) {
      if (works(settings)) return settings;
    }
    return std::nullopt;
  }

  // Takes the savings that cost nothing, and halves the context until some placement of the layers fits.
  std::optional<Settings> combination(Settings settings) const {
    settings.flash_attention = true;
    settings.full_window_cache = false;
    if (settings.prompt_cache) settings.prompt_cache = 0;
    if (settings.gpu_layers.empty()) return works(settings) ? settings : longest_context(settings);
    for (uint64_t steps = settings.context / kContextStep; steps > 0; steps /= 2) {
      settings.context = steps * kContextStep;
      if (std::optional<Settings> found = most_layers(settings)) return found;
    }
    return std::nullopt;
  }

 private:
  std::optional<Settings> with_layers(const Settings& asked, uint32_t layers) const {
    std::vector<uint64_t> reserved(capacities_.size());
    return with_layers(asked, layers, reserved);
  }

  // `reserved` is the room left in each space for what the quick figure lacks. It grows to what a replay shows.
  std::optional<Settings> with_layers(Settings settings, uint32_t layers, std::vector<uint64_t>& reserved) const {
    while (fill_gpus(settings, layers, reserved)) {
      const std::optional<std::vector<Need>> needs = estimator_.full(settings);
      if (!needs) break;
      if (fits(*needs, capacities_)) return settings;
      const std::vector<Need> known = estimator_.quick(settings);
      bool grew = false;
      for (size_t space = 0; space < known.size(); ++space) {
        const uint64_t total = (*needs)[space].total();
        if (total <= capacities_[space] || total <= known[space].total() + reserved[space]) continue;
        reserved[space] = total - known[space].total();
        grew = true;
      }
      if (!grew) break;
    }
    return std::nullopt;
  }

  // Starts with every layer on the last GPU, and passes on to the one before whatever does not fit.
  bool fill_gpus(Settings& settings, uint32_t layers, const std::vector<uint64_t>& reserved) const {
    const auto has_room = [&](size_t space) {
      return estimator_.quick(settings)[space].total() + reserved[space] <= capacities_[space];
    };
    std::vector<uint32_t>& counts = settings.gpu_layers;
    std::ranges::fill(counts, 0);
    counts.back() = layers;
    if (!has_room(kHost)) return false;
    for (size_t gpu = counts.size() - 1; gpu > 0; --gpu) {
      const uint32_t left = counts[gpu];
      const auto keep = [&](uint32_t kept) {
        counts[gpu] = kept;
        counts[gpu - 1] = left - kept;
      };
      uint32_t fitting = 0;
      for (uint32_t too_many = left + 1; fitting + 1 < too_many;) {
        keep((fitting + too_many) / 2);
        (has_room(gpu + 1) ? fitting : too_many) = counts[gpu];
      }
      keep(fitting);
    }
    return has_room(1);
  }

  const Model& model_;
  const Capacities& capacities_;
  const Estimator& estimator_;
};

std::string layers_text(const Model& model, const Settings& settings) {
  return strf("{} of {} layers on the GPU{}", settings.offloaded_layers(), model.placed_layers(),
              settings.gpu_layers.size() > 1 ? "s" : "");
}

std::string context_text(const Settings& settings) { return strf("a context of {}", with_commas(settings.context)); }

std::string combination_text(const Model& model, const Settings& asked, const Settings& found) {
  std::string text = context_text(found);
  if (found.micro_batch != asked.micro_batch) text += strf(", a micro-batch of {}", found.micro_batch);
  if (!asked.flash_attention) text += ", flash attention";
  if (asked.full_window_cache && model.has_windows()) text += ", a window-sized cache";
  if (asked.prompt_cache.value_or(0) > 0) text += ", no prompt cache";
  if (!found.gpu_layers.empty()) text += ", " + layers_text(model, found);
  return text;
}

}  // namespace

Estimator own_estimator(const Model& model) {
  return {[&model](const Settings& settings) { return weights_and_cache(model, settings); },
          [&model](const Settings& settings) { return std::optional(estimate(model, settings)); }};
}

std::vector<Remedy> find_remedies(const Model& model, const Settings& asked, const Capacities& capacities) {
  if (!model.transformer) return {};
  return find_remedies(model, asked, capacities, own_estimator(model));
}

std::vector<Remedy> find_remedies(const Model& model, const Settings& asked, const Capacities& capacities,
                                  const Estimator& estimator) {
  std::vector<Remedy> remedies;
  const Search search(model, capacities, estimator);
  const auto offer = [&](std::string_view kind, std::string summary, const Settings& settings) {
    if (auto needs = estimator.full(settings)) remedies.push_back({kind, std::move(summary), settings, *needs});
  };
  const auto changed = [&](auto Settings::* field, auto value) {
    Settings settings = asked;
    settings.*field = std::move(value);
    return asked.*field == settings.*field ? std::nullopt : search.if_works(settings);
  };

  if (const auto found = changed(&Settings::full_window_cache, false)) {
    offer("window-cache", "a window-sized cache on the sliding-window layers", *found);
  }
  if (const auto found = changed(&Settings::flash_attention, true)) offer("flash-attn", "flash attention", *found);
  if (const auto found = search.smaller_prompt_cache(asked)) {
    offer("cache-ram", strf("a prompt cache of {}", format_size(*found->prompt_cache)), *found);
  }
  if (const auto found = asked.projector_on_host ? changed(&Settings::projector_on_host, true) : std::nullopt) {
    offer("projector-on-host", "the projector on the host", *found);
  }
  if (const auto found = search.fewest_host_experts(asked)) {
    offer("cpu-moe", strf("the experts of {} on the host", plural(found->host_expert_layers, "layer")), *found);
  }
  if (const auto found = search.most_layers(asked)) {
    offer("gpu-layers", layers_text(model, *found), *found);
  } else if (const auto alone = changed(&Settings::gpu_layers, std::vector<uint32_t>())) {
    offer("host-only", "the host alone, with no GPU", *alone);
  }
  if (const auto found = search.longest_context(asked)) offer("context", context_text(*found), *found);
  if (const auto found = search.fewer_sequences(asked)) {
    offer("parallel", strf("{} at a time, in {}", plural(found->sequences, "sequence"), context_text(*found)), *found);
  }
  if (const auto found = search.smaller_cache(asked)) {
    const bool turned_on = found->flash_attention != asked.flash_attention;
    offer("cache-type",
          strf("a smaller cache: K {}, V {}{}", found->key_type->name, found->value_type->name,
               turned_on ? ", which needs flash attention" : ""),
          *found);
  }
  if (const auto found = search.smaller_micro_batch(asked)) {
    offer("ubatch", strf("a micro-batch of {}", found->micro_batch), *found);
  }
  for (Settings settings = asked; remedies.empty(); settings.micro_batch /= 4) {
    if (const auto found = search.combination(settings))
      offer("combination", combination_text(model, asked, *found), *found);
    if (settings.micro_batch / 4 < kLeastMicroBatch) break;
  }
  return remedies;
}

}  // namespace tenure::model
