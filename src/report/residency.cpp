#include "report/residency.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tenure::report {
namespace {

using enum record::ModelEvent;

std::string timed(uint64_t count, std::string_view noun, double seconds) {
  const auto time = std::chrono::duration_cast<Duration>(std::chrono::duration<double>(std::min(seconds, 1e9)));
  return count ? strf("{} ({})", plural(count, noun), format_time(time)) : plural(count, noun);
}

}  // namespace

uint64_t ModelUse::failures() const { return count(kFailedLoad) + count(kFailedUnload) + count(kRefusal); }

std::string title_of(const ModelUse& use) {
  return !use.name.empty() ? use.name : use.set.empty() ? "Models" : strf("Models \"{}\"", use.set);
}

std::string describe(const ModelUse& use) {
  std::string text;
  for (const auto& [space, memory] : use.spaces) {
    const std::string where = space == "host" ? "" : " on " + space;
    if (use.name.empty() && memory.budget_bytes)
      text += strf("{} of {}{}, ", format_size(memory.live_bytes), format_size(memory.budget_bytes), where);
    if (!use.name.empty() && memory.size_bytes)
      text += strf("{}{}, peak {}, ", format_size(memory.size_bytes), where, format_size(memory.peak_bytes));
    if (memory.unreturned_bytes) text += strf("{}{} not returned, ", format_size(memory.unreturned_bytes), where);
  }
  if (!use.name.empty() && use.spaces.front().second.loaded) text += "loaded, ";
  text += strf("{}, {}, {}, {}", plural(use.count(kHit), "hit"), timed(use.count(kWait), "wait", use.wait_seconds),
               timed(use.count(kLoad), "load", use.load_seconds), plural(use.count(kEviction), "eviction"));
  return use.failures() ? text + ", " + plural(use.failures(), "failure") : text;
}

}  // namespace tenure::report
