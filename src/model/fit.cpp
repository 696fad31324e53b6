#include "model/fit.hpp"

#include <algorithm>
#include <optional>

#include "base/text.hpp"

namespace tenure::model {
namespace {

constexpr uint64_t kLeastMicroBatch = 32;

class Search {
 public:
  Search(const Model& model, const Capacities& capacities) : model_(model), capacities_(capacities) {}

  bool works(const Settings& settings) const {
    return objection(model_, settings).empty() && fits(weights_and_cache(model_, settings), capacities_) &&
           fits(estimate(model_, settings), capacities_);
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

  std::optional<Settings> longest_context(Settings settings) const {
    uint64_t fitting = 0;
    uint64_t too_long = (settings.context + kContextStep - 1) / kContextStep;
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
    for (settings.micro_batch = settings.batch_tokens() / 2; settings.micro_batch >= kLeastMicroBatch;
         settings.micro_batch /= 2) {
      if (works(settings)) return settings;
    }
    return std::nullopt;
  }

  // Takes the savings that cost nothing, and halves the context until some placement of the layers fits.
  std::optional<Settings> combination(Settings settings) const {
    settings.flash_attention = true;
    settings.full_window_cache = false;
    if (settings.gpu_layers.empty()) return longest_context(settings);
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

  // `reserved` is the room left in each space for its compute buffer. It grows to what a replay shows.
  std::optional<Settings> with_layers(Settings settings, uint32_t layers, std::vector<uint64_t>& reserved) const {
    while (fill_gpus(settings, layers, reserved)) {
      const std::vector<Need> needs = estimate(model_, settings);
      if (fits(needs, capacities_)) return settings;
      bool grew = false;
      for (size_t space = 0; space < needs.size(); ++space) {
        if (needs[space].total() <= capacities_[space] || needs[space].compute <= reserved[space]) continue;
        reserved[space] = needs[space].compute;
        grew = true;
      }
      if (!grew) break;
    }
    return std::nullopt;
  }

  // Starts with every layer on the last GPU, and passes on to the one before whatever does not fit.
  bool fill_gpus(Settings& settings, uint32_t layers, const std::vector<uint64_t>& reserved) const {
    const auto has_room = [&](size_t space) {
      return weights_and_cache(model_, settings)[space].certain() + reserved[space] <= capacities_[space];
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
};

std::string layers_text(const Model& model, const Settings& settings) {
  return strf("{} of {} layers on the GPU{}", settings.offloaded_layers(), model.placed_layers(),
              settings.gpu_layers.size() > 1 ? "s" : "");
}

std::string context_text(const Settings& settings) { return strf("a context of {}", with_commas(settings.context)); }

std::string combination_text(const Model& model, const Settings& asked, const Settings& found) {
  std::string text = context_text(found);
  if (!asked.flash_attention) text += ", flash attention";
  if (asked.full_window_cache && model.transformer->window > 0) text += ", a window-sized cache";
  if (!found.gpu_layers.empty()) text += ", " + layers_text(model, found);
  return text;
}

}  // namespace

bool fits(const std::vector<Need>& needs, const Capacities& capacities) {
  for (size_t space = 0; space < needs.size(); ++space) {
    if (needs[space].total() > capacities[space]) return false;
  }
  return true;
}

std::vector<Remedy> find_remedies(const Model& model, const Settings& asked, const Capacities& capacities) {
  std::vector<Remedy> remedies;
  if (!model.transformer) return remedies;
  const Search search(model, capacities);
  const auto offer = [&](std::string_view kind, std::string summary, const Settings& settings) {
    remedies.push_back({kind, std::move(summary), settings, estimate(model, settings)});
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
  if (const auto found = search.most_layers(asked)) {
    offer("gpu-layers", layers_text(model, *found), *found);
  } else if (const auto alone = changed(&Settings::gpu_layers, std::vector<uint32_t>())) {
    offer("host-only", "the host alone, with no GPU", *alone);
  }
  if (const auto found = search.longest_context(asked)) offer("context", context_text(*found), *found);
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
  if (const auto found = remedies.empty() ? search.combination(asked) : std::nullopt) {
    offer("combination", combination_text(model, asked, *found), *found);
  }
  return remedies;
}

}  // namespace tenure::model
