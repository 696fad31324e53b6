#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/plan/dry_run.hpp"
#include "cli/plan/engine_search.hpp"
#include "cli/plan/formats.hpp"
#include "cli/plan/gguf_settings.hpp"
#include "model/fit.hpp"
#include "model/projector.hpp"

namespace tenure::cli {
namespace {

using model::Need;
using model::Settings;
using namespace std::chrono_literals;

constexpr Duration kDryRunPatience = 10s;

// Dry runs for remedies end this long after the start, so that the whole answer comes within 2 s.
constexpr Duration kUsualSearch = 1500ms;

// A model, with all that is loaded beside it, and the engine if one is asked.
class Deployment {
 public:
  Deployment(const std::string& file, const PlanOptions& options, const Machine& machine)
      : file_(file), time_limit_(options.time_limit ? std::optional(parse_time(*options.time_limit)) : std::nullopt) {
    read_model(options);
    asked_ = settings_from(options, model_, machine);
    has_gpus_ = machine.gpus() > 0;
    if (model_.transformer && !has_context()) {
      throw InputError(strf("{} gives no usable context length; choose one with --ctx", printable(file)));
    }
    if (const std::string refusal = has_context() ? objection(model_, asked_) : ""; !refusal.empty()) {
      throw InputError(refusal);
    }
    if (options.projector) {
      const uint64_t tokens =
          options.image_tokens ? parse_count("--image-max-tokens", *options.image_tokens, 1, 1 << 16) : 0;
      projector_ = describe_projector(model::read_gguf(*options.projector), tokens);
    }
    if (options.draft) {
      draft_ = describe(model::read_gguf(*options.draft));
      draft_choices_ = draft_choices_from(options, *draft_);
      const std::string refusal = objection(*draft_, draft_settings(draft_choices_, asked_));
      if (!refusal.empty()) throw InputError("the draft model: " + refusal);
    }
  }

  ModelAnswer answer(const PlanOptions& options, const Machine& machine) {
    ModelAnswer answer{.file = file_, .format = "gguf", .architecture = model_.architecture};
    std::optional<std::string> engine = named_engine(options, EngineKind::kLlama);
    const bool known = model_.transformer && !model_.transformer->inferred;
    if (!engine && !known) engine = installed_engine(options, EngineKind::kLlama);
    if (engine) start_dry_run(*engine, machine, answer);
    answer.layout = layout(asked_, *full(asked_));
    if (dry_run_) {
      describe_dry_run(*engine, answer);
    } else {
      describe_own_method(engine.has_value(), answer);
    }
    if (draft_ && !draft_->transformer) {
      answer.accuracy.compute = answer.accuracy.compute == kUnknown ? kUnknown : kAtLeast;
      answer.notes.push_back(strf("Only the draft model's weights are counted, because {}.", draft_->why_unknown));
    }
    add_notes(options, answer);
    return answer;
  }

  std::vector<Suggestion> remedies(const model::Capacities& room, std::vector<std::string>& notes) {
    search_end_ = time_limit_ ? Clock::now() + *time_limit_ : started_ + kUsualSearch;
    const model::Estimator estimator{[this](const Settings& settings) { return quick(settings); },
                                     [this](const Settings& settings) { return full(settings); }};
    std::vector<Suggestion> found;
    for (model::Remedy& remedy : find_remedies(model_, asked_, room, estimator)) {
      found.push_back({remedy.kind, remedy.summary, layout(remedy.settings, std::move(remedy.needs))});
    }
    if (out_of_time_)
      notes.emplace_back("The search for what would fit ran out of time; --time-limit gives it longer.");
    return found;
  }

 private:
  // An engine may be newer than tenure, and load what tenure would refuse.
  void read_model(const PlanOptions& options) {
    const model::KeptOnHost kept = matcher_of(host_patterns_from(options));
    try {
      const model::Gguf gguf = model::read_gguf(file_);
      model_ = describe(gguf, kept);
      missing_bytes_ = gguf.missing_bytes;
      first_part_ = gguf.paths.at(0);
    } catch (const InputError& refusal) {
      if (!named_engine(options, EngineKind::kLlama)) throw;
      refusal_ = refusal.what();
      model_ = outline(model::read_gguf_keys(file_));
      first_part_ = file_;
    }
  }

  bool has_context() const { return asked_.context != 0 && asked_.context <= model::kMaxContext; }

  Layout layout(const Settings& settings, std::vector<Need> needs) const {
    Layout made = layout_of(model_, settings, std::move(needs));
    if (has_gpus_ && settings.gpu_layers.empty()) {
      if (draft_) made.flags += " -devd none";
      if (settings.projector_on_host == false) made.flags += " --no-mmproj-offload";
    }
    return made;
  }

  static Settings on_host(Settings settings) {
    settings.gpu_layers.clear();
    return settings;
  }

  void start_dry_run(const std::string& engine, const Machine& machine, ModelAnswer& answer) {
    const Duration patience = time_limit_.value_or(kDryRunPatience);
    try {
      if (missing_bytes_ > 0) throw EngineFailure("cannot load a file that is not whole");
      if (!has_context()) throw EngineFailure("needs a context length, and the file gives none: choose one with --ctx");
      dry_run_.emplace(engine, first_part_, machine, patience);
      spreads_ = has_gpus_ && !dry_run_->has_gpus();
      if (spreads_ && model_.transformer && !model_.transformer->inferred) throw EngineFailure("lacks these GPUs");
      dry_run_->needs(model_, spreads_ ? on_host(asked_) : asked_, patience);
    } catch (const EngineFailure& failure) {
      if (!refusal_.empty()) throw InputError(refusal_);
      dry_run_.reset();
      answer.notes.push_back(strf("llama.cpp ({}) {}. This answer is computed without it.", engine, failure.what()));
    }
  }

  // The engine has planned for the host alone. Each device gets the weights of its layers and their share of the cache.
  std::vector<Need> spread(const Need& whole, const Settings& settings) const {
    std::vector<Need> needs = weights_and_cache(model_, settings);
    const std::vector<model::Space> spaces = place_layers(model_, settings);
    const size_t layers = std::max<size_t>(model_.layers.size(), 1);
    for (Need& need : needs) need.kv = 0;
    for (size_t layer = 0; layer < layers; ++layer) {
      if (!refusal_.empty()) needs[spaces[layer]].weights += (whole.weights + layers - 1) / layers;
      needs[settings.cache_on_host ? model::kHost : spaces[layer]].kv += (whole.kv + layers - 1) / layers;
    }
    // With no output matrix of its own, the model copies the embedding to the output's GPU.
    if (!model_.transformer && spaces.back() != model::kHost &&
        model_.output.aligned_to(32) < model_.input.aligned_to(32) / 2) {
      needs[spaces.back()].weights += model_.input.aligned_to(32);
    }
    for (Need& need : needs) need.compute = whole.compute;
    return needs;
  }

  std::vector<Need> quick(const Settings& settings) const {
    std::vector<Need> needs = weights_and_cache(model_, settings);
    // A guess at the cache must not rule out what the engine would allow.
    if (dry_run_ && model_.transformer && model_.transformer->inferred) {
      for (Need& need : needs) need.kv = 0;
    }
    return needs;
  }

  std::optional<std::vector<Need>> by_engine(const Settings& settings) {
    const bool spreads = spreads_ && !settings.gpu_layers.empty();
    try {
      const auto& needs = dry_run_->needs(model_, spreads ? on_host(settings) : settings, search_end_ - Clock::now());
      return spreads ? spread(needs.front(), settings) : needs;
    } catch (const EngineOutOfTime&) {
      out_of_time_ = true;
    } catch (const EngineFailure&) {
      // Settings that the engine refuses are no remedy.
    }
    return std::nullopt;
  }

  std::optional<std::vector<Need>> full(const Settings& settings) {
    std::optional<std::vector<Need>> needs = dry_run_ ? by_engine(settings) : estimate(model_, settings);
    if (!needs) return needs;
    (*needs)[model::kHost].prompt_cache = settings.prompt_cache.value_or(0);
    if (projector_) {
      const bool stays = settings.gpu_layers.empty() || *settings.projector_on_host;
      (*needs)[stays ? model::kHost : model::kFirstGpu].projector = projector_bytes(*projector_, settings);
    }
    if (draft_) {
      const Settings own = draft_settings(draft_choices_, settings);
      if (!objection(*draft_, own).empty()) return std::nullopt;
      const std::vector<Need> drafts = estimate(*draft_, own);
      for (size_t space = 0; space < drafts.size(); ++space) (*needs)[space].draft = drafts[space].total();
    }
    return needs;
  }

  void describe_dry_run(const std::string& engine, ModelAnswer& answer) const {
    answer.method = "dry-run";
    answer.engine = engine;
    answer.accuracy = spreads_ ? Accuracy{kEstimate, kEstimate, kEstimate} : Accuracy{kExact, kExact, kExact};
    answer.basis = strf("The figures are from a dry run of llama.cpp ({}), with these flags:", engine);
    if (spreads_) {
      answer.notes.emplace_back(
          "That llama.cpp lacks these GPUs, so it planned for the host. The cache is shared out by layers, and each "
          "device is given the whole compute buffer.");
    }
  }

  void describe_own_method(bool tried_engine, ModelAnswer& answer) const {
    const bool inferred = model_.transformer && model_.transformer->inferred;
    answer.method = inferred ? "inferred" : "computed";
    if (inferred) {
      answer.accuracy = {kExact, kEstimate, kEstimate};
      answer.basis =
          "Computed from the header. Weights are exact, and the rest are estimates, for llama.cpp with these flags:";
      answer.notes.push_back(
          strf("tenure has no row for the {} architecture, and goes by its tensors alone.", model_.architecture));
    } else if (model_.transformer) {
      answer.accuracy = {kExact, kExact, kEstimate};
      answer.basis =
          "Computed from the header. Weights and KV cache are exact, and compute is an estimate, for these flags:";
    } else {
      answer.notes.push_back(strf("The KV cache and compute buffer are unknown, because {}.", model_.why_unknown));
      answer.notes.emplace_back("The weights are the tensors as stored, each counted once.");
    }
    if ((inferred || !model_.transformer) && !tried_engine) {
      answer.notes.emplace_back("With --engine and the folder of your libllama, llama.cpp itself is asked.");
    }
  }

  void note_settings(const PlanOptions& options, std::vector<std::string>& notes) const {
    const uint64_t each = asked_.context / asked_.streams();
    const bool encoder = model_.transformer && model_.transformer->has(model::kNoCache);
    if (encoder) {
      notes.push_back(strf("An input must fit in one micro-batch of {} tokens; --ubatch chooses another.",
                           with_commas(asked_.micro_batch)));
    } else if (!options.context) {
      notes.emplace_back("The context is the longest that the model was trained for; --ctx chooses another.");
    } else if (model_.trained_context != 0 && each > model_.trained_context) {
      notes.push_back(strf("The model was trained for a context of only {}.", with_commas(model_.trained_context)));
    }
    if (asked_.streams() > 1 && !encoder) {
      notes.push_back(
          strf("Each of the {} sequences gets {} tokens of the context.", asked_.sequences, with_commas(each)));
    }
    if (asked_.full_window_cache && model_.has_windows()) {
      notes.emplace_back("Without --swa-full, llama.cpp keeps less for sliding-window layers: see --swa-full off.");
    }
    if (model_.tied_bytes > 0 && asked_.gpu_layers.empty()) {
      notes.push_back(strf("Without --no-repack, llama.cpp may hold the embedding twice: {} more.",
                           format_size(model_.tied_bytes)));
    }
    if (options.cache_ram == "-1") {
      notes.emplace_back("With --cache-ram -1, llama-server's prompt cache has no bound, and is not counted.");
    } else if (!asked_.prompt_cache && !encoder) {
      notes.emplace_back(
          "llama-server also keeps up to 8 GiB of earlier prompts on the host; --cache-ram 8192 counts that.");
    }
  }

  void add_notes(const PlanOptions& options, ModelAnswer& answer) const {
    if (answer.accuracy.kv != kUnknown) note_settings(options, answer.notes);
    if (projector_) {
      answer.notes.push_back(
          "The projector's weights are exact, and its compute buffer is an estimate" +
          (projector_->image_tokens == 0
               ? "."
               : strf(" for an image of {} tokens; see --image-max-tokens.", with_commas(projector_->image_tokens))));
    }
    if (missing_bytes_ > 0) {
      answer.notes.push_back(
          strf("The header is whole, but {} of its tensor data is missing: llama.cpp cannot load it yet.",
               format_size(missing_bytes_)));
    }
  }

  Clock::time_point started_ = Clock::now();
  Clock::time_point search_end_ = started_;
  std::string file_;
  std::optional<Duration> time_limit_;
  model::Model model_;
  uint64_t missing_bytes_ = 0;
  std::string first_part_;
  std::string refusal_;  // tenure's own, which stands if the engine fails too
  Settings asked_;
  bool has_gpus_ = false;
  std::optional<model::Projector> projector_;
  std::optional<model::Model> draft_;
  DraftChoices draft_choices_{};
  std::optional<DryRun> dry_run_;
  bool spreads_ = false;
  bool out_of_time_ = false;
};

}  // namespace

ModelAnswer plan_gguf(const std::string& file, const PlanOptions& options, const Machine& machine) {
  const auto deployment = std::make_shared<Deployment>(file, options, machine);
  ModelAnswer answer = deployment->answer(options, machine);
  if (answer.complete()) answer.find_remedies = std::bind_front(&Deployment::remedies, deployment);
  return answer;
}

}  // namespace tenure::cli
