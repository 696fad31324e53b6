#include "report/holder_wording.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "record/walk_wording.hpp"

namespace tenure::report {
namespace {

using record::Holder;
using record::PathStep;
using record::short_type;
using State = record::HolderState;
using enum Language;

constexpr size_t kMostShown = 6;

bool has_holder(const Finding& finding, auto is_wanted) { return std::ranges::any_of(finding.holders, is_wanted); }

std::string garbage_advice(Language language) {
  const std::string start = "This is no leak, but the collector does not see how much these objects hold. ";
  if (language == kPython) {
    return start + "They are in reference cycles. Break those, as with weakref, or call gc.collect() after each batch.";
  }
  return start + (language == kCSharp ? "Dispose what this line makes, best with `using`, to free it at once."
                                      : "Close what this line makes, best with try-with-resources, or make a few and "
                                        "reuse them. For direct buffers, -XX:MaxDirectMemorySize sets a limit.");
}

// DJL's arrays live as long as their manager.
std::string manager_on(const std::vector<PathStep>& path) {
  const auto is_manager = [](const PathStep& step) { return step.type.ends_with("NDManager"); };
  const auto manager = std::ranges::find_if(path, is_manager);
  if (manager == path.end()) return {};
  if (manager->name == record::kElement)
    return strf("They are attached to the {} on that path, which is still open, or to one below it.",
                short_type(manager->type));
  const std::string owner = manager == path.begin() ? "" : " of the " + short_type((manager - 1)->type);
  return strf("They are attached to the {} in {}{}, or to one below it.", short_type(manager->type), manager->name,
              owner);
}

bool is_event(const std::vector<PathStep>& path, const std::string& name) {
  const auto step = std::ranges::find(path, name, &PathStep::name);
  if (step == path.end()) return false;
  const std::string type = step->type.substr(0, step->type.find_first_of("<`["));
  return type == "System.Action" || type == "System.Func" || type.ends_with("EventHandler");
}

HolderAdvice leak_advice(const Finding& finding) {
  const Holder& largest = finding.holders.front();
  if (largest.state == State::kLost && has_holder(finding, [](const Holder& one) { return one.bound.limit; }))
    return {
        "The container evicts them without closing them. Close each one when it is evicted, in a removal listener."};
  if (largest.state == State::kLost && language_of(finding) != kNative)
    return {"The program drops these without releasing them."};
  if (largest.state != State::kHeld) return {};
  if (std::string manager = manager_on(largest.path); !manager.empty()) return {std::move(manager)};
  const bool is_one_object = std::ranges::count(largest.path, record::kElement, &PathStep::name) == 0;
  if (is_one_object && language_of(finding) == kPython && finding.containment.level == record::Level::kSystem) {
    return {
        "The object at the end of that path keeps all that this line adds to it. Empty or replace it now and then, "
        "or add only what is new.",
        true};
  }
  if (finding.keeper.empty()) return {};
  if (language_of(finding) == kCSharp && is_event(largest.path, finding.keeper))
    return {strf("Unsubscribe them from {}, with -=, when they are no longer needed.", finding.keeper)};
  return {strf("Remove them from {} when they are no longer needed, or give it a limit.", finding.keeper)};
}

}  // namespace

std::vector<std::string> describe_holders(const Finding& finding) {
  uint64_t total = 0;
  for (const Holder& holder : finding.holders) total += holder.bytes;
  const bool is_whole = finding.holders.size() == 1 && total >= finding.live_bytes * 9 / 10;
  std::vector<std::string> lines;
  if (!is_whole && !finding.holders.empty())
    lines.push_back(strf("Holders, as they were after {}:", format_time(finding.walked_at)));
  size_t shown = 0;
  for (const Holder& holder : finding.holders) {
    if (shown == kMostShown || holder.bytes < total / (holder.copy ? 500 : 50)) continue;
    ++shown;
    const std::string size = holder.bytes ? format_size(holder.bytes) : plural(holder.count, "object");
    const std::string part = holder.copy ? strf("copy {}, {}, {} old, ", holder.copy, size, format_time(holder.age))
                             : is_whole  ? ""
                                         : size + " ";
    lines.push_back(part + record::describe(holder, language_of(finding)));
  }
  if (shown == kMostShown && shown < finding.holders.size())
    lines.push_back(strf("and {} more; --format json has them all", finding.holders.size() - shown));
  return lines;
}

HolderAdvice holder_advice(const Finding& finding) {
  const std::string keeper = finding.keeper.empty() ? "what holds it" : finding.keeper;
  if (finding.kind == kUncollected) return {garbage_advice(language_of(finding)), true};
  if (finding.kind == kFilling) {
    return {
        "This is no leak. If that is too much, lower the container's bound, and close what it evicts where that "
        "needs closing.",
        true};
  }
  if (finding.kind == kDuplicateModel) {
    const char* release = language_of(finding) == kPython ? "drop every reference to" : "close or dispose";
    return {strf("If one copy is enough, load it once and share it. If the older ones were replaced, {} them{}.",
                 release, finding.keeper.empty() ? "" : ", and remove them from " + finding.keeper),
            true};
  }
  if (finding.holders.empty()) return {};
  if (finding.holders.front().is_closed) {
    const auto user =
        std::ranges::find_if(finding.related, [](const Related& one) { return one.role.starts_with("used by"); });
    return {
        strf("Disposing it frees nothing while another handle has a reference. Dispose {}, and remove that from {}.",
             user == finding.related.end() ? "the object on this path that uses it"
                                           : "each " + user->type + " that was made from it",
             keeper),
        true};
  }
  return leak_advice(finding);
}

}  // namespace tenure::report
