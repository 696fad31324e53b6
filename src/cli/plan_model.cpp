#include "cli/plan_model.hpp"

#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/plan_html.hpp"
#include "cli/plan_model_output.hpp"
#include "cli/terminal.hpp"

namespace tenure::cli {
namespace {

constexpr std::string_view kCacheTypes[] = {"f32", "f16", "bf16", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"};

template <class Number>
std::optional<Number> number_in(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// "8192", or "8k" as contexts are often written.
uint64_t parse_count(std::string_view option, const std::string& text, uint64_t least, uint64_t most) {
  const bool in_k = lower_case(text).ends_with('k');
  const uint64_t unit = in_k ? 1024 : 1;
  const auto count = number_in<uint64_t>(std::string_view(text).substr(0, text.size() - in_k));
  if (count && *count <= most / unit && *count * unit >= least) return *count * unit;
  throw InputError(
      strf("{} must be a whole number from {} to {}, not '{}'", option, least, with_commas(most), printable(text)));
}

const model::TensorType* parse_cache_type(std::string_view text) {
  const std::string name = lower_case(trimmed(text));
  if (std::ranges::count(kCacheTypes, name) > 0) return model::type_named(name);
  std::string choices;
  for (const std::string_view type : kCacheTypes) choices += strf(" {}", type);
  throw InputError(strf("--cache-type: '{}' is not one of{}", printable(text), choices));
}

std::vector<float> parse_split(const std::string& text, size_t gpus) {
  constexpr float kLargestShare = 1e18F;
  std::vector<float> shares;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    shares.push_back(number_in<float>(trimmed(std::string_view(text).substr(start, end - start))).value_or(-1));
    start = end + 1;
  }
  if (shares.size() != gpus ||
      !std::ranges::all_of(shares, [](float share) { return share >= 0 && share < kLargestShare; })) {
    throw InputError(
        strf("--tensor-split needs a share for each of {}, as in 3,1, not '{}'", plural(gpus, "GPU"), printable(text)));
  }
  return shares;
}

std::vector<uint32_t> gpu_layers(const PlanOptions& options, const model::Model& model, const Machine& machine) {
  uint64_t layers = model.placed_layers();
  if (options.gpu_layers && *options.gpu_layers != "all") {
    layers = std::min(layers, parse_count("--gpu-layers", *options.gpu_layers, 0, INT32_MAX));
  }
  if (machine.gpus() == 0 && ((options.gpu_layers && layers > 0) || options.tensor_split)) {
    throw InputError("there is no GPU to put layers on; name one, as in --device cuda:0=8G");
  }
  std::vector<float> shares(machine.capacities.begin() + 1, machine.capacities.end());
  if (options.tensor_split) {
    // llama.cpp takes shares that are all zero as none given.
    const std::vector<float> given = parse_split(*options.tensor_split, machine.gpus());
    if (std::ranges::max(given) > 0) shares = given;
  }
  return model::share_layers(static_cast<uint32_t>(layers), shares);
}

model::Settings settings_from(const PlanOptions& options, const model::Model& model, const Machine& machine) {
  model::Settings settings;
  if (options.context) settings.context = parse_count("--ctx", *options.context, 0, model::kMaxContext);
  if (settings.context == 0) settings.context = model.trained_context;
  if (model.transformer && (settings.context == 0 || settings.context > model::kMaxContext)) {
    throw InputError(strf("{} gives no usable context length; choose one with --ctx", printable(*options.file)));
  }
  if (options.micro_batch)
    settings.micro_batch = parse_count("--ubatch", *options.micro_batch, 1, model::kMaxMicroBatch);
  settings.flash_attention = options.flash_attention != "off";
  settings.full_window_cache = options.swa_full != "off";
  if (options.cache_type) {
    const std::string_view types = *options.cache_type;
    const size_t comma = types.find(',');
    settings.key_type = parse_cache_type(types.substr(0, comma));
    settings.value_type =
        comma == std::string_view::npos ? settings.key_type : parse_cache_type(types.substr(comma + 1));
  }
  settings.gpu_layers = gpu_layers(options, model, machine);
  if (const std::string refusal = objection(model, settings); !refusal.empty()) throw InputError(refusal);
  return settings;
}

void note_settings(const PlanOptions& options, ModelAnswer& answer) {
  const model::Model& model = answer.model;
  const model::Settings& settings = answer.settings;
  if (!options.context) {
    answer.notes.emplace_back("The context is the longest that the model was trained for; --ctx chooses another.");
  } else if (model.trained_context != 0 && settings.context > model.trained_context) {
    answer.notes.push_back(strf("The model was trained for a context of only {}.", with_commas(model.trained_context)));
  }
  if (settings.full_window_cache && model.transformer->window > 0) {
    answer.notes.emplace_back(
        "Without --swa-full, llama.cpp keeps less for sliding-window layers: see --swa-full off.");
  }
  if (model.tied_bytes > 0 && settings.gpu_layers.empty()) {
    answer.notes.push_back(
        strf("Without --no-repack, llama.cpp may hold the embedding twice: {} more.", format_size(model.tied_bytes)));
  }
}

void add_notes(const PlanOptions& options, const model::Gguf& gguf, ModelAnswer& answer) {
  if (answer.model.transformer) {
    note_settings(options, answer);
  } else {
    answer.notes.push_back(strf("The KV cache and compute buffer are unknown, because {}.", answer.model.why_unknown));
    answer.notes.emplace_back("The weights are the tensors as stored, each counted once.");
  }
  if (answer.machine.gpus() > 0) {
    answer.notes.emplace_back("Leave room on each GPU: its runtime's own memory is not counted.");
  } else if (std::ranges::count(options.devices, "auto", lower_case) > 0) {
    answer.notes.emplace_back("No CUDA device was found, so this is for the host alone.");
  } else if (options.devices.empty() && has_cuda_driver()) {
    answer.notes.emplace_back(
        "This is for the host alone. An NVIDIA driver is loaded: --device auto plans for its GPUs.");
  }
  if (gguf.missing_bytes > 0) {
    answer.notes.push_back(
        strf("The header is whole, but {} of its tensor data is missing: llama.cpp cannot load it yet.",
             format_size(gguf.missing_bytes)));
  }
}

}  // namespace

int plan_model(const PlanOptions& options) {
  if (options.format == "csv") throw InputError("--format csv applies only to a list of buffers");
  const model::Gguf gguf = model::read_gguf(*options.file);
  ModelAnswer answer{.file = *options.file, .model = describe(gguf), .machine = machine_from(options.devices)};
  answer.settings = settings_from(options, answer.model, answer.machine);
  answer.needs = estimate(answer.model, answer.settings);
  if (!fits(answer.needs, answer.machine.capacities)) {
    answer.verdict = ModelVerdict::kTooLarge;
    answer.remedies = find_remedies(answer.model, answer.settings, answer.machine.capacities);
  } else if (answer.model.transformer) {
    answer.verdict = ModelVerdict::kFits;
  }
  add_notes(options, gguf, answer);
  const auto render = options.format == "json" ? answer_json : options.format == "html" ? answer_html : answer_text;
  write_result(render(answer), options.output);
  return answer.verdict == ModelVerdict::kFits ? 0 : kDoesNotFit;
}

}  // namespace tenure::cli
