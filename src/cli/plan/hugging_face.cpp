#include <algorithm>
#include <memory>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/plan/formats.hpp"
#include "cli/plan/model.hpp"
#include "model/hugging_face.hpp"
#include "model/settings.hpp"

namespace tenure::cli {
namespace {

using model::ElementType;
using model::Need;

constexpr uint64_t kMostSequences = 1 << 20;

const ElementType* parse_type(std::string_view option, const std::optional<std::string>& text, bool for_cache) {
  constexpr std::pair<std::string_view, std::string_view> kOtherNames[] = {
      {"f32", "float32"},  {"fp32", "float32"},  {"float", "float32"},     {"f16", "float16"},     {"fp16", "float16"},
      {"half", "float16"}, {"bf16", "bfloat16"}, {"fp8", "float8_e4m3fn"}, {"f8", "float8_e4m3fn"}};
  std::string name = lower_case(text.value_or("auto"));
  if (name == "auto") return nullptr;
  for (const auto& [other, usual] : kOtherNames) name = name == other ? usual : name;
  const ElementType* type = model::element_type(name);
  if (type && (type->convertible || (for_cache && type->bits == 8))) return type;
  throw InputError(strf("{}: for a Hugging Face model, '{}' is not one of auto float32 float16 bfloat16{}", option,
                        printable(*text), for_cache ? " fp8" : ""));
}

struct Choices {
  uint64_t context = 0;
  uint64_t batch = 1;
  const ElementType* type = nullptr;
  const ElementType* cache_type = nullptr;  // null for the model's own
};

class HuggingFacePlanner {
 public:
  HuggingFacePlanner(model::HuggingFaceModel model, const Machine& machine)
      : model_(std::move(model)), room_(machine.room()) {}

  const model::HuggingFaceModel& model() const { return model_; }

  uint64_t cache(const Choices& choices, uint64_t context, uint64_t batch) const {
    return cache_bytes(model_, context, batch, (choices.cache_type ? choices.cache_type : choices.type)->bits);
  }

  // Several GPUs share the model in proportion to their room.
  Layout layout(const Choices& choices) const {
    const uint64_t weights =
        model_.weight_bytes - model_.convertible_elements * (model_.type->bits - choices.type->bits) / 8;
    const uint64_t kv = cache(choices, choices.context, choices.batch);
    std::vector<Need> needs(room_.size());
    const size_t first = room_.size() > 1 ? model::kFirstGpu : model::kHost;
    const long double all = std::accumulate(room_.begin() + static_cast<ptrdiff_t>(first), room_.end(), 0.0L);
    needs[first] = {weights, kv};
    for (size_t space = first + 1; space < room_.size() && all > 0; ++space) {
      const auto share = [&](uint64_t bytes) { return static_cast<uint64_t>(bytes * (room_[space] / all)); };
      needs[space] = {std::min(share(weights), needs[first].weights), std::min(share(kv), needs[first].kv)};
      needs[first] = {needs[first].weights - needs[space].weights, needs[first].kv - needs[space].kv};
    }
    const std::string_view cache_type = (choices.cache_type ? choices.cache_type : choices.type)->name;
    std::string flags = strf("--dtype {}", choices.type->name);
    if (generates()) flags += strf(" --ctx {} --batch {}", choices.context, choices.batch);
    if (choices.cache_type) flags += strf(" --cache-type {}", cache_type);
    return {needs,
            {},
            {{"ctx", choices.context},
             {"batch", choices.batch},
             {"dtype", std::string(choices.type->name)},
             {"cache_type", std::string(cache_type)}},
            flags};
  }

  bool generates() const { return model_.cache && !model_.cache->empty(); }

  std::vector<Suggestion> remedies(const Choices& asked, const model::Capacities& room) const {
    std::vector<Suggestion> found;
    const auto offer = [&](std::string_view kind, std::string summary, const Choices& choices) {
      if (fits(layout(choices).needs, room)) found.push_back({kind, std::move(summary), layout(choices)});
    };
    const auto most = [&](uint64_t Choices::* field) {
      Choices choices = asked;
      uint64_t fitting = 1;
      for (uint64_t too_many = asked.*field; fitting + 1 < too_many;) {
        choices.*field = (fitting + too_many) / 2;
        (fits(layout(choices).needs, room) ? fitting : too_many) = choices.*field;
      }
      choices.*field = fitting;
      return choices;
    };
    const Choices shorter = most(&Choices::context);
    offer("context", strf("a context of {}", with_commas(shorter.context)), shorter);
    const Choices fewer = most(&Choices::batch);
    offer("batch", strf("a batch of {}", with_commas(fewer.batch)), fewer);
    offer("dtype", "loading it as bfloat16",
          {asked.context, asked.batch, model::element_type("bfloat16"), asked.cache_type});
    offer("cache-type", "a cache of 8-bit floats, in an engine that has one",
          {asked.context, asked.batch, asked.type, model::element_type("float8_e4m3fn")});
    return found;
  }

  // For an engine that pools its cache, as vLLM does. Every layer is taken to keep every token.
  void count_tokens_left(const Choices& choices, ModelAnswer& answer) const {
    uint64_t elements = 0;
    for (const model::CachedLayer& layer : *model_.cache) {
      elements += layer.per_token + (model_.source_tokens ? 0 : layer.per_source_token);
    }
    const uint64_t bits = (choices.cache_type ? choices.cache_type : choices.type)->bits;
    const uint64_t per_token = elements * bits / 8;
    answer.details.emplace_back("kv_bytes_per_token", per_token);
    if (per_token == 0) return;
    uint64_t left = 0;
    for (size_t space = room_.size() > 1 ? 1 : 0; space < room_.size(); ++space) {
      left += std::min(room_[space] - std::min(room_[space], answer.layout.needs[space].weights), uint64_t{1} << 56);
    }
    left -= std::min(left, cache(choices, 0, choices.batch));
    answer.details.emplace_back("cache_tokens_left", left / per_token);
    answer.notes.push_back(strf("A token of cache takes {}. Beside the weights there is room for {}.",
                                format_size(per_token), plural(left / per_token, "token")));
    if (const uint64_t expanded = model_.expanded_per_token * bits / 8) {
      answer.details.emplace_back("expanded_kv_bytes_per_token", expanded);
      answer.notes.push_back(
          strf("That is latent attention's compressed cache. transformers 4 expands it, to {} a token.",
               format_size(expanded)));
    }
  }

 private:
  model::HuggingFaceModel model_;
  model::Capacities room_;
};

void add_notes(const PlanOptions& options, const HuggingFacePlanner& planner, ModelAnswer& answer) {
  const model::HuggingFaceModel& model = planner.model();
  std::string types;
  for (const auto& [name, bytes] : model.bytes_by_type) types += strf(", {} of {}", format_size(bytes), name);
  if (model.bytes_by_type.size() > 1) answer.notes.push_back(strf("The weights are {}.", types.substr(2)));
  if (model.quantised) answer.notes.emplace_back("The checkpoint is quantised, and its weights are counted as stored.");
  if (!model.cache) answer.notes.push_back(strf("The KV cache is unknown, because {}.", model.why_unknown));
  if (planner.generates() && !options.context && model.trained_context != 0) {
    answer.notes.emplace_back("The context is the longest that the model was trained for; --ctx chooses another.");
  }
  answer.notes.emplace_back("Leave room for activations and for PyTorch itself: neither is counted.");
  if (model.missing_bytes > 0) {
    answer.notes.push_back(
        strf("The headers are whole, but {} of tensor data is missing.", format_size(model.missing_bytes)));
  }
}

}  // namespace

ModelAnswer plan_hugging_face(const std::string& file, const PlanOptions& options, const Machine& machine) {
  const auto planner = std::make_shared<HuggingFacePlanner>(
      model::read_hugging_face(file, parse_type("--dtype", options.dtype, false)), machine);
  const model::HuggingFaceModel& model = planner->model();
  Choices choices{.type = model.type};
  // Beside a GGUF model, the option names one of llama.cpp's types.
  if (std::ranges::count(options.files, FileKind::kGguf, kind_of_file) == 0) {
    choices.cache_type = parse_type("--cache-type", options.cache_type, true);
  }
  if (options.context) choices.context = parse_count("--ctx", *options.context, 0, model::kMaxContext);
  if (choices.context == 0) choices.context = model.trained_context;
  if (options.parallel) choices.batch = parse_count("--batch", *options.parallel, 1, kMostSequences);
  if (choices.context == 0 && planner->cache(choices, 1, 1) > planner->cache(choices, 0, 1)) {
    throw InputError(strf("{} gives no context length; choose one with --ctx", printable(file)));
  }
  ModelAnswer answer{
      .file = file,
      .format = "safetensors",
      .architecture = model.architecture,
      .method = "computed",
      .accuracy = {kExact,
                   !model.cache           ? kUnknown
                   : planner->generates() ? kEstimate
                                          : kExact,
                   kNotCounted},
      .basis = "Computed from the headers, as transformers allocates with:",
      .layout = planner->layout(choices),
      .details = {{"weights_by_type", model.bytes_by_type}},
  };
  if (planner->generates() && options.files.size() == 1) planner->count_tokens_left(choices, answer);
  add_notes(options, *planner, answer);
  if (model.cache) {
    answer.find_remedies = [planner, choices](const model::Capacities& room, std::vector<std::string>&) {
      return planner->remedies(choices, room);
    };
  }
  return answer;
}

}  // namespace tenure::cli
