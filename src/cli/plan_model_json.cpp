#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/plan_model_output.hpp"

namespace tenure::cli {
namespace {

using Json = nlohmann::ordered_json;

Json spaces(const ModelAnswer& answer, const model::Settings& settings, const std::vector<model::Need>& needs) {
  const auto if_known = [&](uint64_t bytes) { return answer.model.transformer ? Json(bytes) : Json(); };
  const std::vector<model::Space> layers = place_layers(answer.model, settings);
  Json list = Json::array();
  for (size_t space = 0; space < needs.size(); ++space) {
    const model::Need& need = needs[space];
    const uint64_t capacity = answer.machine.capacities[space];
    list.push_back({
        {"name", answer.machine.names[space]},
        {"required_bytes", need.total()},
        {"capacity_bytes", capacity},
        {"lower_bound_bytes", need.certain()},
        {"short_bytes", need.total() - std::min(need.total(), capacity)},
        {"layers", std::ranges::count(layers, space)},
        {"parts", {{"weights", need.weights}, {"kv", if_known(need.kv)}, {"compute", if_known(need.compute)}}},
    });
  }
  return list;
}

Json layout(const ModelAnswer& answer, const model::Settings& settings, const std::vector<model::Need>& needs) {
  return {
      {"spaces", spaces(answer, settings, needs)},
      {"settings",
       {{"ctx", settings.context},
        {"ubatch", settings.micro_batch},
        {"flash_attn", settings.flash_attention},
        {"cache_type_k", settings.key_type->name},
        {"cache_type_v", settings.value_type->name},
        {"swa_full", settings.full_window_cache},
        {"gpu_layers", settings.offloaded_layers()},
        {"tensor_split", settings.gpu_layers}}},
      {"flags", llama_flags(answer.model, settings)},
  };
}

}  // namespace

std::string answer_json(const ModelAnswer& answer) {
  const bool known = answer.model.transformer.has_value();
  Json json{
      {"schema", 1},
      {"fits", answer.verdict == ModelVerdict::kFits},
      {"architecture", answer.model.architecture},
      {"accuracy",
       {{"weights", "exact"}, {"kv", known ? "exact" : "unknown"}, {"compute", known ? "estimate" : "unknown"}}},
  };
  if (answer.verdict == ModelVerdict::kUnknown) json["fits"] = nullptr;
  json.update(layout(answer, answer.settings, answer.needs));
  json["remedies"] = Json::array();
  for (const model::Remedy& remedy : answer.remedies) {
    Json entry{{"kind", remedy.kind}, {"summary", remedy.summary}};
    entry.update(layout(answer, remedy.settings, remedy.needs));
    json["remedies"].push_back(std::move(entry));
  }
  json["notes"] = answer.notes;
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tenure::cli
