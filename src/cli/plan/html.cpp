// The data that report/page/plan.js draws.
#include "cli/plan/html.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/text.hpp"
#include "cli/plan/buffers_output.hpp"
#include "report/formats/html_page.hpp"

namespace tenure::cli {
namespace {

using Json = nlohmann::ordered_json;
using report::shown;

constexpr size_t kMostSpaces = 64;
constexpr size_t kMostRectangles = 25'000;
constexpr size_t kLongestId = 80;

double area(const plan::Buffer& buffer) {
  return static_cast<double>(buffer.size) * (static_cast<double>(buffer.upper) - static_cast<double>(buffer.lower));
}

// The largest come first, since a page cannot hold millions.
Json space_data(const plan::Problem& problem, const plan::Plan& plan, uint32_t space, size_t most) {
  const std::vector<plan::Buffer>& buffers = problem.buffers();
  std::vector<size_t> members;
  for (size_t index = 0; index < buffers.size(); ++index) {
    if (buffers[index].space == space) members.push_back(index);
  }
  std::ranges::stable_sort(members, std::greater{}, [&](size_t index) { return area(buffers[index]); });
  Json rectangles = Json::array();
  size_t drawn = 0;
  for (; drawn < members.size() && rectangles.size() < most; ++drawn) {
    const plan::Buffer& buffer = buffers[members[drawn]];
    const uint64_t offset = plan.offsets[members[drawn]];
    plan::for_each_extent(buffer, [&](const plan::Extent& extent) {
      if (rectangles.size() == most) return;
      rectangles.push_back(
          {shown(buffer.id, kLongestId), extent.lower, extent.upper, offset + extent.begin, extent.end - extent.begin});
    });
  }
  const plan::Space& about = problem.spaces()[space];
  const plan::SpacePlan& planned = plan.spaces[space];
  return {{"headline", shown(plan_headline(about, planned))},
          {"fits", planned.fit == plan::Fit::kFits},
          {"required", planned.required},
          {"capacity", about.capacity ? Json(*about.capacity) : Json()},
          {"bound", planned.lower_bound},
          {"optimal", planned.optimal()},
          {"peak", planned.peak_time},
          {"buffers", members.size()},
          {"drawn", drawn},
          {"rectangles", std::move(rectangles)}};
}

std::string page(const std::string& file, Json json) {
  json["version"] = TENURE_VERSION;
  json["file"] = shown(file_name(file));
  return report::html_page(report::PageKind::kPlan, json.dump());
}

}  // namespace

std::string plan_as_html(const std::string& file, const plan::Problem& problem, const plan::Plan& plan) {
  std::vector<uint32_t> order(plan.spaces.size());
  std::ranges::generate(order, [next = 0U]() mutable { return next++; });
  std::ranges::stable_partition(order, [&](uint32_t space) { return plan.spaces[space].fit != plan::Fit::kFits; });
  order.resize(std::min(order.size(), kMostSpaces));
  Json spaces = Json::array();
  for (const uint32_t space : order) spaces.push_back(space_data(problem, plan, space, kMostRectangles / order.size()));
  const bool impossible = std::ranges::count(plan.spaces, plan::Fit::kImpossible, &plan::SpacePlan::fit) != 0;
  const auto unlimited = std::ranges::count_if(problem.spaces(), [](const auto& space) { return !space.capacity; });
  const char* success = std::cmp_equal(unlimited, plan.spaces.size()) ? "packed" : "fits";
  Json json = {{"verdict", plan.fits() ? success : impossible ? "too-large" : "unknown"}, {"unlimited", unlimited}};
  json["spaces"]["rows"] = std::move(spaces);
  json["spaces"]["more"] = plan.spaces.size() - order.size();
  return page(file, std::move(json));
}

std::string answer_html(const ModelAnswer& answer) {
  const bool fits = answer.verdict == ModelVerdict::kFits;
  Json json = {{"verdict", fits                                        ? "fits"
                           : answer.verdict == ModelVerdict::kTooLarge ? "too-large"
                                                                       : "unknown"},
               {"headline", answer_headline(answer)}};
  json["model"] = Json::parse(answer_json(answer));
  return page(answer.file, std::move(json));
}

}  // namespace tenure::cli
