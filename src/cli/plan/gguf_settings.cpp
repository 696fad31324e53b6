#include "cli/plan/gguf_settings.hpp"

#include <regex.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/words.hpp"

namespace tenure::cli {
namespace {

constexpr std::string_view kCacheTypes[] = {"f32", "f16", "bf16", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"};
constexpr size_t kLongestPattern = 4096;

// What llama-server does unless it is told otherwise.
constexpr uint64_t kServerSequences = 4;
constexpr uint64_t kServerPromptCache = 8 * kGiB;

const model::TensorType* parse_cache_type(std::string_view text) {
  const std::string name = lower_case(trimmed(text));
  if (std::ranges::count(kCacheTypes, name) > 0) return model::type_named(name);
  std::string choices;
  for (const std::string_view type : kCacheTypes) choices += strf(" {}", type);
  throw InputError(strf("--cache-type: '{}' is not one of{}", printable(text), choices));
}

std::pair<const model::TensorType*, const model::TensorType*> parse_cache_types(std::string_view types) {
  const size_t comma = types.find(',');
  return {parse_cache_type(types.substr(0, comma)), parse_cache_type(types.substr(comma + 1))};
}

std::vector<float> parse_split(const std::string& text, size_t gpus) {
  constexpr float kLargestShare = 1e18F;
  std::vector<float> shares;
  for (const std::string_view piece : pieces_of(text, ",/")) shares.push_back(number_in<float>(piece).value_or(-1));
  if (shares.size() != gpus ||
      !std::ranges::all_of(shares, [](float share) { return share >= 0 && share < kLargestShare; })) {
    throw InputError(
        strf("--tensor-split needs a share for each of {}, as in 3,1, not '{}'", plural(gpus, "GPU"), printable(text)));
  }
  return shares;
}

uint32_t parse_layers(std::string_view option, const std::optional<std::string>& text, uint32_t all) {
  if (!text || text == "all" || text == "auto" || text == "-1") return all;
  return static_cast<uint32_t>(std::min<uint64_t>(all, parse_count(option, *text, 0, INT32_MAX)));
}

std::vector<uint32_t> gpu_layers(const PlanOptions& options, const model::Model& model, const Machine& machine) {
  const uint32_t layers = parse_layers("--gpu-layers", options.gpu_layers, model.placed_layers());
  if (machine.gpus() == 0) {
    if (options.gpus_optional || options.no_gpu || !((options.gpu_layers && layers > 0) || options.tensor_split))
      return {};
    throw InputError("there is no GPU to put layers on; name one, as in --device cuda:0=8G");
  }
  std::vector<float> shares(machine.capacities.begin() + 1, machine.capacities.end());
  if (options.tensor_split) {
    // llama.cpp takes shares that are all zero as none given.
    const std::vector<float> given = parse_split(*options.tensor_split, machine.gpus());
    if (std::ranges::max(given) > 0) shares = given;
  }
  return model::share_layers(layers, shares);
}

std::optional<uint64_t> prompt_cache(const PlanOptions& options) {
  constexpr uint64_t kLargest = uint64_t{1} << 50;
  if (!options.cache_ram) return options.server ? std::optional(kServerPromptCache) : std::nullopt;
  if (options.cache_ram == "-1") return std::nullopt;
  if (const auto mebibytes = number_in<uint32_t>(*options.cache_ram)) return std::min(*mebibytes * kMiB, kLargest);
  try {
    return std::min(parse_size(*options.cache_ram), kLargest) / kMiB * kMiB;
  } catch (const InputError& error) {
    throw InputError(strf("--cache-ram: {}", error.what()));
  }
}

void choose_sequences(const PlanOptions& options, model::Settings& settings) {
  const bool automatic = options.parallel == "-1" || (options.server && !options.parallel);
  if (automatic) {
    settings.sequences = kServerSequences;
  } else if (options.parallel) {
    settings.sequences = parse_count("--parallel", *options.parallel, 1, model::kMaxSequences);
  }
  settings.unified_cache = automatic || options.kv_unified == "on";
}

// llama.cpp's expressions are ECMAScript's. These are the few ways in which a tensor's pattern differs from POSIX's.
std::string as_posix(std::string pattern) {
  for (const auto& [from, to] : {std::pair("\\d", "[0-9]"), {"(?:", "("}, {"*?", "*"}, {"+?", "+"}}) {
    for (size_t at = 0; (at = pattern.find(from, at)) != std::string::npos;) {
      pattern.replace(at, std::string_view(from).size(), to);
    }
  }
  return pattern;
}

}  // namespace

std::vector<std::string> host_patterns_from(const PlanOptions& options) {
  std::vector<std::string> patterns;
  for (const std::string& list : options.overrides) {
    for (const std::string_view entry : pieces_of(list, ",")) {
      if (!entry.ends_with("=CPU") || entry.size() > kLongestPattern) {
        throw InputError(strf("--override-tensor {}: tenure plans only REGEX=CPU", printable(entry.substr(0, 80))));
      }
      patterns.emplace_back(entry.substr(0, entry.rfind('=')));
    }
  }
  return patterns;
}

model::KeptOnHost matcher_of(const std::vector<std::string>& patterns) {
  if (patterns.empty()) return nullptr;
  std::vector<std::shared_ptr<regex_t>> compiled;
  for (const std::string& pattern : patterns) {
    auto expression = std::make_unique<regex_t>();
    if (regcomp(expression.get(), as_posix(pattern).c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
      throw InputError(strf("--override-tensor: '{}' is no expression that tenure can read", printable(pattern)));
    }
    compiled.emplace_back(expression.release(), [](regex_t* spent) {
      regfree(spent);
      delete spent;
    });
  }
  return [compiled](const std::string& name) {
    return std::ranges::any_of(compiled,
                               [&](const auto& one) { return regexec(one.get(), name.c_str(), 0, nullptr, 0) == 0; });
  };
}

model::Settings settings_from(const PlanOptions& options, const model::Model& model, const Machine& machine) {
  model::Settings settings;
  if (options.context) settings.context = parse_count("--ctx", *options.context, 0, model::kMaxContext);
  if (settings.context == 0) settings.context = model.trained_context;
  if (options.micro_batch)
    settings.micro_batch = parse_count("--ubatch", *options.micro_batch, 1, model::kMaxMicroBatch);
  if (options.logical_batch)
    settings.micro_batch = std::min(settings.micro_batch, parse_count("-b", *options.logical_batch, 1, INT32_MAX));
  settings.flash_attention = options.flash_attention != "off";
  settings.full_window_cache = options.swa_full != "off";
  if (options.cache_type) std::tie(settings.key_type, settings.value_type) = parse_cache_types(*options.cache_type);
  choose_sequences(options, settings);
  settings.gpu_layers = gpu_layers(options, model, machine);
  settings.vulkan = machine.is_vulkan();
  settings.cache_on_host = options.kv_offload == "off";
  if (options.cpu_moe)
    settings.host_expert_layers = parse_layers("--n-cpu-moe", options.cpu_moe, model.placed_layers() - 1);
  settings.host_patterns = host_patterns_from(options);
  settings.prompt_cache = prompt_cache(options);
  if (options.projector) settings.projector_on_host = options.projector_offload == "off";
  return settings;
}

DraftChoices draft_choices_from(const PlanOptions& options, const model::Model& draft) {
  return {parse_layers("--gpu-layers-draft", options.draft_gpu_layers, draft.placed_layers()),
          parse_cache_types(options.draft_cache_type.value_or("f16"))};
}

model::Settings draft_settings(const DraftChoices& choices, model::Settings settings) {
  std::vector<float> shares(settings.gpu_layers.begin(), settings.gpu_layers.end());
  if (settings.offloaded_layers() == 0) std::ranges::fill(shares, 1);
  settings.gpu_layers = model::share_layers(choices.gpu_layers, shares);
  std::tie(settings.key_type, settings.value_type) = choices.cache_types;
  settings.host_expert_layers = 0;
  settings.host_patterns.clear();
  return settings;
}

Layout layout_of(const model::Model& model, const model::Settings& settings, std::vector<model::Need> needs) {
  std::vector<uint32_t> layers{model.placed_layers() - settings.offloaded_layers()};
  layers.insert(layers.end(), settings.gpu_layers.begin(), settings.gpu_layers.end());
  return {std::move(needs),
          layers,
          {{"ctx", settings.context},
           {"ubatch", settings.micro_batch},
           {"flash_attn", settings.flash_attention},
           {"cache_type_k", std::string(settings.key_type->name)},
           {"cache_type_v", std::string(settings.value_type->name)},
           {"swa_full", settings.full_window_cache},
           {"gpu_layers", uint64_t{settings.offloaded_layers()}},
           {"tensor_split", settings.gpu_layers},
           {"parallel", settings.sequences},
           {"kv_unified", settings.unified_cache},
           {"kv_offload", !settings.cache_on_host},
           {"n_cpu_moe", uint64_t{settings.host_expert_layers}},
           {"cache_ram_bytes", settings.prompt_cache ? Fact(*settings.prompt_cache) : Fact()}},
          llama_flags(model, settings)};
}

}  // namespace tenure::cli
