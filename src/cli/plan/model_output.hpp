// The answer for models of any format, and its forms.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "cli/plan/model_devices.hpp"

namespace tenure::cli {

enum class ModelVerdict { kFits, kTooLarge, kUnknown };

// Named values, for JSON.
using Fact = std::variant<std::nullptr_t, bool, uint64_t, std::string, std::vector<uint32_t>,
                          std::map<std::string, uint64_t>, std::map<std::string, std::vector<int64_t>>>;
using Facts = std::vector<std::pair<std::string, Fact>>;

// One way to run a model.
struct Layout {
  std::vector<model::Need> needs;  // the host, then each GPU that it uses
  std::vector<uint32_t> layers;    // in each of those; empty if it is not placed by layers
  Facts settings;
  std::string flags;
};

struct Suggestion {
  std::string_view kind;
  std::string summary;
  Layout layout;
  std::string file;  // which of several models it changes
};

inline constexpr std::string_view kExact = "exact";
inline constexpr std::string_view kMeasured = "measured";
inline constexpr std::string_view kEstimate = "estimate";
inline constexpr std::string_view kAtLeast = "at least";
inline constexpr std::string_view kNotCounted = "not counted";
inline constexpr std::string_view kUnknown = "unknown";

struct Accuracy {
  std::string_view weights = kExact;
  std::string_view kv = kUnknown;
  std::string_view compute = kUnknown;
};

struct ModelAnswer {
  std::string file;
  std::string_view format;
  std::string architecture;
  std::string_view method;  // "computed", "inferred", "dry-run" or "probe"
  std::string engine;       // the library that was asked
  Accuracy accuracy;
  bool rough = false;  // the compute may be half or twice as large
  std::string basis;   // a sentence on where the figures come from, which the flags follow
  Layout layout;
  Facts details;
  std::vector<std::string> notes;

  // Each is planned in full, and fits in this room. It may add to the notes.
  std::function<std::vector<Suggestion>(const model::Capacities& room, std::vector<std::string>& notes)> find_remedies;

  // Of the whole answer. With several models, each of them has its own figures in `models`.
  Machine machine;
  ModelVerdict verdict = ModelVerdict::kUnknown;
  bool sought_remedies = false;
  std::vector<Suggestion> remedies;
  std::vector<ModelAnswer> models;

  bool complete() const {
    return accuracy.kv != kUnknown && accuracy.compute != kUnknown && accuracy.compute != kAtLeast;
  }
};

struct PartName {
  uint64_t model::Need::* field;
  const char* key;
  const char* title;
};

// The first three are always shown, and the others where there are any.
inline constexpr PartName kParts[] = {
    {&model::Need::weights, "weights", "weights"},    {&model::Need::kv, "kv", "KV cache"},
    {&model::Need::compute, "compute", "compute"},    {&model::Need::projector, "projector", "projector"},
    {&model::Need::draft, "draft", "draft"},          {&model::Need::prompt_cache, "prompt_cache", "prompts"},
    {&model::Need::engine, "engine", "engine"},       {&model::Need::loading, "loading", "loading"},
    {&model::Need::overhead, "overhead", "overhead"},
};

inline bool is_unknown(const Accuracy& accuracy, const PartName& part) {
  return (part.field == &model::Need::kv && accuracy.kv == kUnknown) ||
         (part.field == &model::Need::compute && accuracy.compute == kUnknown);
}

std::string answer_headline(const ModelAnswer& answer);
std::string answer_text(const ModelAnswer& answer);
std::string answer_json(const ModelAnswer& answer);

}  // namespace tenure::cli
