#include "cli/plan/dry_run.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "cli/words.hpp"

namespace tenure::cli {
namespace {

std::string plain(std::string_view name) {
  std::string text = lower_case(name);
  std::erase(text, ':');
  return text;
}

// A name that the engine has is that device, and a mere label the next one. Another backend's name is none of them.
std::vector<size_t> engine_gpus(const Message& present, const Machine& machine) {
  std::vector<size_t> chosen;
  for (size_t gpu = 0; gpu < machine.gpus(); ++gpu) {
    const std::string name = plain(machine.names[gpu + 1]);
    size_t index = std::ranges::find(present, name, plain) - present.begin();
    if (index == present.size() && !name.starts_with("cuda") && !name.starts_with("vulkan")) index = gpu;
    if (index >= present.size() || std::ranges::count(chosen, index) > 0) return {};
    chosen.push_back(index);
  }
  return chosen;
}

Message host_patterns(const model::Settings& settings) {
  Message patterns = settings.host_patterns;
  std::string layers;
  for (uint32_t layer = 0; layer < settings.host_expert_layers; ++layer) layers += strf("|{}", layer);
  if (!layers.empty())
    patterns.push_back(strf(R"(^blk\.({})\.ffn_(up|down|gate|gate_up)_(ch|)exps)", layers.substr(1)));
  return patterns;
}

}  // namespace

DryRun::DryRun(const std::string& library, std::string file, const Machine& machine, Duration patience)
    : child_(library, safe_engine_limit()),
      file_(std::move(file)),
      gpus_(engine_gpus(child_.ask({"llama", "gpus"}, patience), machine)) {}

const std::vector<model::Need>& DryRun::needs(const model::Model& model, const model::Settings& settings,
                                              Duration patience) {
  Message request{"llama", "plan", file_};
  const auto add = [&](auto... numbers) { (request.push_back(std::to_string(numbers)), ...); };
  const bool on_gpus = !settings.gpu_layers.empty();
  add(settings.gpu_layers.size());
  for (size_t gpu = 0; gpu < settings.gpu_layers.size(); ++gpu) add(gpus_[gpu], settings.gpu_layers[gpu]);
  add(llama_flags(model, settings).find("--no-repack") == std::string::npos);
  const Message patterns = on_gpus ? host_patterns(settings) : Message();
  add(patterns.size());
  request.insert(request.end(), patterns.begin(), patterns.end());
  add(settings.context, std::max(settings.micro_batch, model::kDefaultBatch), settings.micro_batch, settings.sequences,
      settings.flash_attention, settings.key_type->id, settings.value_type->id, !settings.cache_on_host,
      settings.full_window_cache, settings.unified_cache);
  if (const auto known = known_.find(request); known != known_.end()) return known->second;
  if (patience <= Duration::zero()) throw EngineOutOfTime("was given no time");

  const Message figures = child_.ask(request, patience);
  std::vector<model::Need> needs(settings.gpu_layers.size() + 1);
  if (figures.size() != 3 * needs.size()) throw EngineFailure("gave an answer that makes no sense");
  for (size_t space = 0; space < needs.size(); ++space) {
    const auto figure = [&](size_t part) { return number_in<uint64_t>(figures[3 * space + part]).value_or(0); };
    needs[space] = {figure(0), figure(1), figure(2)};
  }
  return known_[request] = needs;
}

}  // namespace tenure::cli
