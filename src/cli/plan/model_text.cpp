#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/plan/model_output.hpp"

namespace tenure::cli {
namespace {

using Row = std::vector<std::string>;

std::string short_name(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return printable(file_name(path));
}

// Many files are named model.onnx.
std::string label(const ModelAnswer& answer, const std::string& file) {
  const auto same = [&](const ModelAnswer& one) { return short_name(one.file) == short_name(file); };
  return std::ranges::count_if(answer.models, same) > 1 ? printable(file) : short_name(file);
}

std::string aligned(const std::vector<Row>& rows) {
  constexpr size_t kLeastWidth = 10;
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line = strf("  {:<{}}", row[0], widths[0]);
    for (size_t column = 1; column < row.size(); ++column) {
      const size_t least = rows.front()[column] == "layers" ? 0 : kLeastWidth;
      line += strf("  {:>{}}", row[column], std::max(widths[column], least));
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

bool is_shown(const ModelAnswer& answer, const PartName& part) {
  if (part.field == &model::Need::kv) return answer.format != "onnx";
  if (part.field == &model::Need::compute) return answer.accuracy.compute != kNotCounted || !answer.models.empty();
  return part.field == &model::Need::weights ||
         std::ranges::any_of(answer.layout.needs, [&](const model::Need& need) { return need.*part.field > 0; });
}

std::string table(const ModelAnswer& answer) {
  const bool by_layers = !answer.layout.layers.empty();
  std::vector<Row> rows{by_layers ? Row{"device", "layers"} : Row{"device"}};
  for (const PartName& part : kParts) {
    if (is_shown(answer, part)) rows[0].emplace_back(part.title);
  }
  rows[0].insert(rows[0].end(), {"total", "capacity"});
  const auto add_row = [&](std::string title, const ModelAnswer& one, size_t space) -> Row& {
    const model::Need& need = one.layout.needs[space];
    Row& row = rows.emplace_back(Row{std::move(title)});
    if (by_layers) row.push_back(std::to_string(one.layout.layers[space]));
    for (const PartName& part : kParts) {
      if (is_shown(answer, part))
        row.push_back(is_unknown(one.accuracy, part) ? "unknown" : format_size(need.*part.field));
    }
    row.push_back((one.complete() ? "" : "over ") + format_size(need.total()));
    return row;
  };
  for (size_t space = 0; space < answer.layout.needs.size(); ++space) {
    add_row(printable(answer.machine.names[space]), answer, space)
        .push_back(format_size(answer.machine.capacities[space]));
    for (const ModelAnswer& one : answer.models) {
      if (one.layout.needs[space].total() > 0) add_row("  " + label(answer, one.file), one, space);
    }
  }
  return aligned(rows);
}

std::string remarks(const ModelAnswer& answer) {
  std::string text;
  if (!answer.basis.empty()) text += printable(answer.basis) + "\n";
  if (answer.basis.ends_with(':')) text += strf("      {}\n", printable(answer.layout.flags));
  for (const std::string& note : answer.notes) text += printable(note) + "\n";
  return text;
}

std::string remedies(const ModelAnswer& answer) {
  if (!answer.sought_remedies) return "";
  if (answer.remedies.empty()) {
    return "\nNo setting that tenure tried would fit. It needs more memory, or a smaller quantisation.\n";
  }
  std::string text = answer.remedies.size() == 1 ? "\nIt would fit with:\n" : "\nIt would fit with any one of:\n";
  for (const Suggestion& remedy : answer.remedies) {
    text += strf("  {}{}\n", answer.models.empty() ? "" : label(answer, remedy.file) + ": ", printable(remedy.summary));
    if (!remedy.layout.flags.empty()) text += strf("      {}\n", printable(remedy.layout.flags));
  }
  return text;
}

}  // namespace

std::string answer_headline(const ModelAnswer& answer) {
  const bool several = !answer.models.empty();
  const std::string subject = several ? strf("these {} models", answer.models.size()) : short_name(answer.file);
  const std::string opening = several ? "T" + subject.substr(1) : subject;
  if (answer.verdict == ModelVerdict::kFits) return opening + (several ? " fit together." : " fits.");
  if (answer.verdict == ModelVerdict::kUnknown) {
    return strf("Cannot tell whether {} {} weights alone do.", subject, several ? "fit together. Their" : "fits. Its");
  }
  std::string text = opening + (several ? " do not fit together" : " does not fit");
  std::string_view separator = ": ";
  for (size_t space = 0; space < answer.layout.needs.size(); ++space) {
    const uint64_t total = answer.layout.needs[space].total();
    if (total <= answer.machine.capacities[space]) continue;
    text += strf("{}{} is {}{} short", separator, printable(answer.machine.names[space]),
                 !answer.complete() ? "at least "
                 : answer.rough     ? "about "
                                    : "",
                 format_size(total - answer.machine.capacities[space]));
    separator = ", ";
  }
  return text + ".";
}

std::string answer_text(const ModelAnswer& answer) {
  std::string text = strf("{}\n\n{}\n{}", answer_headline(answer), table(answer), remarks(answer));
  for (const ModelAnswer& one : answer.models) {
    text += strf("{}{}:\n{}", text.ends_with("\n\n") ? "" : "\n", label(answer, one.file), remarks(one));
  }
  return text + remedies(answer);
}

}  // namespace tenure::cli
