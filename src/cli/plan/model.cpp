#include "cli/plan/model.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/plan/formats.hpp"
#include "cli/plan/html.hpp"
#include "cli/terminal.hpp"
#include "model/gguf.hpp"
#include "model/hugging_face.hpp"
#include "model/onnx.hpp"

namespace tenure::cli {
namespace {

using model::Need;

constexpr size_t kMostModels = 64;

// From the best known to the least.
constexpr std::string_view kAccuracies[] = {kExact, kMeasured, kNotCounted, kEstimate, kAtLeast, kUnknown};

ModelAnswer plan_one(const std::string& file, const PlanOptions& options, const Machine& machine) {
  const FileKind kind = kind_of_file(file);
  const auto plan = kind == FileKind::kGguf ? plan_gguf : kind == FileKind::kOnnx ? plan_onnx : plan_hugging_face;
  return plan(file, options, machine);
}

// Models load one after another, so only the largest of the loads' peaks counts. A GPU's runtime counts once.
std::vector<Need> together(const std::vector<const Layout*>& layouts, const Machine& machine) {
  std::vector<Need> sum;
  for (const Layout* layout : layouts) {
    sum.resize(std::max(sum.size(), layout->needs.size()));
    for (size_t space = 0; space < layout->needs.size(); ++space) {
      const uint64_t loading = std::max(sum[space].loading, layout->needs[space].loading);
      for (const PartName& part : kParts) sum[space].*part.field += layout->needs[space].*part.field;
      sum[space].loading = loading;
      sum[space].overhead = machine.overheads[space];
    }
  }
  return sum;
}

std::vector<const Layout*> layouts_of(const std::vector<ModelAnswer>& models) {
  std::vector<const Layout*> layouts(models.size());
  std::ranges::transform(models, layouts.begin(), [](const ModelAnswer& one) { return &one.layout; });
  return layouts;
}

ModelVerdict judge(const std::vector<ModelAnswer>& models, const std::vector<Need>& needs, const Machine& machine) {
  bool sure = std::ranges::all_of(models, &ModelAnswer::complete);
  for (size_t space = 0; space < needs.size(); ++space) {
    uint64_t doubt = 0;
    for (const ModelAnswer& one : models) {
      const Need& need = one.layout.needs[space];
      if (one.rough) doubt += need.total() - need.weights;
    }
    if (needs[space].total() - doubt / 2 > machine.capacities[space]) return ModelVerdict::kTooLarge;
    sure &= needs[space].total() + doubt <= machine.capacities[space];
  }
  return sure ? ModelVerdict::kFits : ModelVerdict::kUnknown;
}

// Each changes one model, in the room that the others leave.
void add_remedies(const std::vector<ModelAnswer>& models, ModelAnswer& answer) {
  const Machine& machine = answer.machine;
  for (size_t index = 0; index < models.size(); ++index) {
    const auto vague = [&](const ModelAnswer& other) {
      return &other != &models[index] && (!other.complete() || other.rough);
    };
    if (!models[index].find_remedies || std::ranges::any_of(models, vague)) continue;
    answer.sought_remedies = true;
    std::vector<const Layout*> layouts = layouts_of(models);
    const Layout nothing{std::vector<Need>(machine.capacities.size())};
    layouts[index] = &nothing;
    const std::vector<Need> others = together(layouts, machine);
    if (models.size() > 1 && !fits(others, machine.capacities)) continue;
    model::Capacities room = machine.capacities;
    for (size_t space = 0; space < room.size(); ++space) room[space] -= std::min(room[space], others[space].total());
    for (Suggestion& remedy : models[index].find_remedies(room, answer.notes)) {
      layouts[index] = &remedy.layout;
      remedy.layout.needs = together(layouts, machine);
      remedy.file = models[index].file;
      if (fits(remedy.layout.needs, machine.capacities)) answer.remedies.push_back(std::move(remedy));
    }
  }
}

ModelAnswer sum_of(const std::vector<ModelAnswer>& models) {
  ModelAnswer sum{
      .file = models.front().file, .format = "several", .method = "sum", .accuracy = {kExact, kExact, kExact}};
  for (const ModelAnswer& one : models) {
    for (const auto part : {&Accuracy::weights, &Accuracy::kv, &Accuracy::compute}) {
      sum.accuracy.*part = *std::max(std::ranges::find(kAccuracies, sum.accuracy.*part),
                                     std::ranges::find(kAccuracies, one.accuracy.*part));
    }
    sum.rough |= one.rough;
  }
  // What is known of one model still counts when another's is not.
  if (sum.accuracy.kv == kUnknown || sum.accuracy.compute == kUnknown) sum.accuracy.compute = kAtLeast;
  if (sum.accuracy.kv == kUnknown) sum.accuracy.kv = kAtLeast;
  sum.models = models;
  return sum;
}

}  // namespace

FileKind kind_of_file(const std::string& path) {
  if (model::looks_like_gguf(path)) return FileKind::kGguf;
  if (model::looks_like_onnx(path)) return FileKind::kOnnx;
  return model::looks_like_hugging_face(path) ? FileKind::kHuggingFace : FileKind::kBuffers;
}

int plan_models(const PlanOptions& options) {
  if (options.format == "csv") throw InputError("--format csv applies only to a list of buffers");
  if (options.files.size() > kMostModels) throw InputError(strf("the limit is {} models at once", kMostModels));
  if (options.format == "html" && (options.files.size() > 1 || kind_of_file(*options.file) != FileKind::kGguf)) {
    throw InputError("--format html applies only to a list of buffers or one GGUF model");
  }
  const Machine machine = machine_from(options);
  std::vector<ModelAnswer> models;
  PlanOptions left = options;
  for (const std::string& file : options.files) {
    models.push_back(plan_one(file, left, machine));
    if (models.back().format != "gguf") continue;
    // A projector and a draft belong to the first GGUF model.
    left.projector.reset();
    left.draft.reset();
  }
  ModelAnswer answer = models.size() == 1 ? models.front() : sum_of(models);
  answer.machine = machine;
  answer.layout.needs = together(layouts_of(models), machine);
  answer.verdict = judge(models, answer.layout.needs, machine);
  answer.notes.insert(answer.notes.begin(), machine.notes.begin(), machine.notes.end());
  if (answer.verdict == ModelVerdict::kTooLarge) add_remedies(models, answer);
  const auto render = options.format == "json" ? answer_json : options.format == "html" ? answer_html : answer_text;
  write_result(render(answer), options.output);
  return answer.verdict == ModelVerdict::kFits ? 0 : kDoesNotFit;
}

}  // namespace tenure::cli
