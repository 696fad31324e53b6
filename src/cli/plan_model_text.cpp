#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/plan_model_output.hpp"

namespace tenure::cli {
namespace {

uint64_t shortfall(const ModelAnswer& answer, size_t space) {
  const uint64_t total = answer.needs[space].total();
  return total - std::min(total, answer.machine.capacities[space]);
}

std::string table(const ModelAnswer& answer) {
  size_t width = std::string_view("device").size();
  for (const std::string& name : answer.machine.names) width = std::max(width, printable(name).size());
  constexpr std::string_view kRow = "  {:<{}}  {:>6}  {:>10}  {:>10}  {:>10}  {:>10}  {:>10}\n";
  std::string text = strf(kRow, "device", width, "layers", "weights", "KV cache", "compute", "total", "capacity");
  const std::vector<model::Space> spaces = place_layers(answer.model, answer.settings);
  const auto if_known = [&](uint64_t bytes) { return answer.model.transformer ? format_size(bytes) : "unknown"; };
  for (size_t space = 0; space < answer.needs.size(); ++space) {
    const model::Need& need = answer.needs[space];
    text += strf(kRow, printable(answer.machine.names[space]), width, std::ranges::count(spaces, space),
                 format_size(need.weights), if_known(need.kv), if_known(need.compute), if_known(need.total()),
                 format_size(answer.machine.capacities[space]));
  }
  return text;
}

std::string remedies(const ModelAnswer& answer) {
  if (answer.verdict != ModelVerdict::kTooLarge || !answer.model.transformer) return "";
  if (answer.remedies.empty()) {
    return "\nNo setting that tenure tried would fit. It needs more memory, or a smaller quantisation.\n";
  }
  std::string text = answer.remedies.size() == 1 ? "\nIt would fit with:\n" : "\nIt would fit with any one of:\n";
  for (const model::Remedy& remedy : answer.remedies) {
    text += strf("  {}\n      {}\n", remedy.summary, llama_flags(answer.model, remedy.settings));
  }
  return text;
}

}  // namespace

std::string answer_headline(const ModelAnswer& answer) {
  const std::string file = printable(file_name(answer.file));
  if (answer.verdict == ModelVerdict::kFits) return file + " fits.";
  if (answer.verdict == ModelVerdict::kUnknown) return strf("Cannot tell whether {} fits. Its weights alone do.", file);
  std::string text = file + " does not fit";
  std::string_view separator = ": ";
  for (size_t space = 0; space < answer.needs.size(); ++space) {
    if (shortfall(answer, space) == 0) continue;
    text += strf("{}{} is {}{} short", separator, printable(answer.machine.names[space]),
                 answer.model.transformer ? "" : "at least ", format_size(shortfall(answer, space)));
    separator = ", ";
  }
  return text + ".";
}

std::string answer_text(const ModelAnswer& answer) {
  std::string text = strf("{}\n\n{}\n", answer_headline(answer), table(answer));
  if (answer.model.transformer) {
    text +=
        strf("Weights and KV cache are exact, and compute is an estimate, for llama.cpp with these flags:\n      {}\n",
             llama_flags(answer.model, answer.settings));
  }
  for (const std::string& note : answer.notes) text += printable(note) + "\n";
  return text + remedies(answer);
}

}  // namespace tenure::cli
