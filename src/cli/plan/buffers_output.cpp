#include "cli/plan/buffers_output.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "base/units.hpp"

namespace tenure::cli {
namespace {

using plan::Fit;

constexpr size_t kMostPeakLines = 10;

struct Contents {
  size_t buffers = 0;
  std::vector<std::pair<uint64_t, const plan::Buffer*>> peak;  // with the bytes that each uses then, largest first
};

std::vector<Contents> contents_by_space(const plan::Problem& problem, const plan::Plan& plan) {
  std::vector<Contents> spaces(plan.spaces.size());
  for (const plan::Buffer& buffer : problem.buffers()) {
    ++spaces[buffer.space].buffers;
    const uint64_t bytes = plan::bytes_live_at(buffer, plan.spaces[buffer.space].peak_time);
    if (bytes > 0) spaces[buffer.space].peak.emplace_back(bytes, &buffer);
  }
  for (Contents& space : spaces) {
    std::ranges::stable_sort(space.peak, [](const auto& a, const auto& b) { return a.first > b.first; });
  }
  return spaces;
}

std::string exact_size(uint64_t bytes) {
  return bytes < kKiB ? plural(bytes, "byte") : strf("{} bytes ({})", with_commas(bytes), format_size(bytes));
}

std::string peak_as_text(const Contents& contents, int64_t time) {
  if (contents.peak.empty()) return "";
  std::string text = strf("  live at the peak, time {}:\n", time);
  uint64_t rest = 0;
  for (size_t index = 0; index < contents.peak.size(); ++index) {
    const auto& [bytes, buffer] = contents.peak[index];
    if (index < kMostPeakLines) {
      text +=
          strf("    {:>10}  {}  [{}, {})\n", format_size(bytes), printable(buffer->id), buffer->lower, buffer->upper);
    } else {
      rest += bytes;
    }
  }
  if (rest == 0) return text;
  return text + strf("    {:>10}  {} more; --format json names all\n", format_size(rest),
                     with_commas(contents.peak.size() - kMostPeakLines));
}

std::string_view fit_name(Fit fit) {
  return fit == Fit::kFits ? "fits" : fit == Fit::kImpossible ? "proven-not-to-fit" : "not-found-in-time";
}

}  // namespace

std::string plan_headline(const plan::Space& space, const plan::SpacePlan& planned) {
  const std::string name = printable(space.name);
  if (!space.capacity) return strf("{} needs {}", name, format_size(planned.required));
  if (planned.fit == Fit::kFits) {
    return strf("{} fits, with {} to spare", name, format_size(*space.capacity - planned.required));
  }
  if (planned.fit == Fit::kImpossible) {
    return strf("{} does not fit (proven): it is {}{} short", name, planned.optimal() ? "" : "at least ",
                exact_size(planned.proven_bound - *space.capacity));
  }
  return strf(
      "{}: no placement was found in time, though one may exist; the best is {} over. Try a longer --time-limit", name,
      exact_size(planned.required - *space.capacity));
}

std::string plan_as_text(const plan::Problem& problem, const plan::Plan& plan) {
  const std::vector<Contents> contents = contents_by_space(problem, plan);
  std::string text;
  for (size_t index = 0; index < plan.spaces.size(); ++index) {
    const plan::Space& space = problem.spaces()[index];
    const plan::SpacePlan& planned = plan.spaces[index];
    text += strf("{}{}\n", index ? "\n" : "", plan_headline(space, planned));
    text += strf("  buffers      {}\n", with_commas(contents[index].buffers));
    text += strf("  required     {}, {}\n", exact_size(planned.required),
                 planned.optimal() ? "proven optimal" : "the best found");
    if (space.capacity) text += strf("  capacity     {}\n", exact_size(*space.capacity));
    text += strf("  lower bound  {}\n", exact_size(planned.lower_bound));
    text += peak_as_text(contents[index], planned.peak_time);
  }
  return text;
}

std::string plan_as_json(const plan::Problem& problem, const plan::Plan& plan) {
  using Json = nlohmann::ordered_json;
  const std::vector<Contents> contents = contents_by_space(problem, plan);
  Json result = {{"schema", 1}, {"fits", plan.fits()}, {"spaces", Json::array()}};
  for (size_t index = 0; index < plan.spaces.size(); ++index) {
    const plan::Space& space = problem.spaces()[index];
    const plan::SpacePlan& planned = plan.spaces[index];
    Json& entry = result["spaces"].emplace_back();
    entry["name"] = valid_utf8(space.name);
    entry["required_bytes"] = planned.required;
    entry["capacity_bytes"] = space.capacity ? Json(*space.capacity) : Json();
    entry["lower_bound_bytes"] = planned.lower_bound;
    entry["proven_bound_bytes"] = planned.proven_bound;
    entry["status"] = fit_name(planned.fit);
    entry["optimal"] = planned.optimal();
    entry["buffer_count"] = contents[index].buffers;
    entry["peak_time"] = planned.peak_time;
    Json& peak = entry["peak_buffers"] = Json::array();
    for (const auto& [bytes, buffer] : contents[index].peak) peak.push_back(valid_utf8(buffer->id));
  }
  return result.dump(2) + "\n";
}

}  // namespace tenure::cli
