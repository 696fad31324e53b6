#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/plan/model_output.hpp"

namespace tenure::cli {
namespace {

using Json = nlohmann::ordered_json;

Json object(const Facts& facts) {
  Json json = Json::object();
  for (const auto& [name, fact] : facts) json[name] = std::visit([](const auto& value) { return Json(value); }, fact);
  return json;
}

Json parts(const model::Need& need, const Accuracy& accuracy) {
  Json json;
  for (const PartName& part : kParts) {
    if (json.size() < 3 || need.*part.field > 0)
      json[part.key] = is_unknown(accuracy, part) ? Json() : Json(need.*part.field);
  }
  return json;
}

Json layout_json(const Layout& layout, const Accuracy& accuracy, const Machine& machine) {
  Json spaces = Json::array();
  for (size_t space = 0; space < layout.needs.size(); ++space) {
    const model::Need& need = layout.needs[space];
    const uint64_t capacity = machine.capacities[space];
    spaces.push_back({
        {"name", machine.names[space]},
        {"required_bytes", need.total()},
        {"capacity_bytes", capacity},
        {"lower_bound_bytes", (accuracy.weights == kExact ? need.weights : 0) + (accuracy.kv == kExact ? need.kv : 0)},
        {"short_bytes", need.total() - std::min(need.total(), capacity)},
        {"layers", space < layout.layers.size() ? layout.layers[space] : 0},
        {"parts", parts(need, accuracy)},
    });
  }
  return {{"spaces", spaces}, {"settings", object(layout.settings)}, {"flags", layout.flags}};
}

Json model_json(const ModelAnswer& answer, const Machine& machine) {
  const Accuracy& accuracy = answer.accuracy;
  Json json{
      {"format", answer.format},
      {"architecture", answer.architecture},
      {"method", answer.method},
      {"engine", answer.engine.empty() ? Json() : Json(answer.engine)},
      {"accuracy", {{"weights", accuracy.weights}, {"kv", accuracy.kv}, {"compute", accuracy.compute}}},
  };
  json.update(layout_json(answer.layout, accuracy, machine));
  json.update(object(answer.details));
  return json;
}

}  // namespace

std::string answer_json(const ModelAnswer& answer) {
  Json json{{"schema", 1}, {"fits", answer.verdict == ModelVerdict::kFits}};
  if (answer.verdict == ModelVerdict::kUnknown) json["fits"] = nullptr;
  json.update(model_json(answer, answer.machine));
  for (const ModelAnswer& one : answer.models) {
    Json entry{{"file", one.file}};
    entry.update(model_json(one, answer.machine));
    entry["notes"] = one.notes;
    json["models"].push_back(std::move(entry));
  }
  json["remedies"] = Json::array();
  for (const Suggestion& remedy : answer.remedies) {
    Json entry{{"kind", remedy.kind}, {"summary", remedy.summary}};
    if (!answer.models.empty()) entry["file"] = remedy.file;
    entry.update(layout_json(remedy.layout, {answer.accuracy.weights, answer.accuracy.kv, kEstimate}, answer.machine));
    json["remedies"].push_back(std::move(entry));
  }
  json["notes"] = answer.notes;
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tenure::cli
