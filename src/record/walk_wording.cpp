#include "record/walk_wording.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tenure::record {
namespace {

using enum Language;

std::string describe_path(const Holder& holder, Language language) {
  std::string text;
  if (holder.root == Root::kLocal) text = "a local variable of ";
  if (holder.root == Root::kThread) text = "a thread, through ";
  if (holder.root == Root::kGlobal && (language == kJava || language == kCSharp) && !holder.path.empty() &&
      holder.path.front().name.find(' ') == std::string::npos) {
    text = "static ";
  }
  // In a long path, the way through a framework to the first of the user's objects tells little.
  const auto rest = holder.path.begin() + !holder.path.empty();
  const auto own = std::ranges::find_if(rest, holder.path.end(), &PathStep::is_own);
  const auto is_left_out = [&](const PathStep& step) {
    return own != holder.path.end() && own - rest > 3 && &step >= &*rest && &step < &*own;
  };
  for (const PathStep& step : holder.path) {
    if (is_left_out(step) && &step == &*rest) text += " -> ...";
    if (is_left_out(step)) continue;
    if (&step != holder.path.data()) text += " -> ";
    text += step.key.empty() ? step.name : strf("[{}]", step.key);
  }
  if (!holder.path.empty() && !holder.path.back().type.empty())
    text += strf(" ({})", short_type(holder.path.back().type));
  return text;
}

}  // namespace

std::string short_type(const std::string& type) {
  const size_t dot = type.rfind('.', type.find_first_of("<[ "));
  return type.substr(dot == std::string::npos ? 0 : dot + 1);
}

std::string describe(const Holder& holder, Language language) {
  switch (holder.state) {
    case HolderState::kHeld:
      break;
    case HolderState::kGarbage:
      return "uncollected: nothing uses it, and a collection will free it" +
             (holder.reason.empty() ? "" : ". " + holder.reason);
    case HolderState::kLost:
      return "lost: nothing refers to it, so it can never be freed";
    case HolderState::kUnknown:
      return "holder unknown: " + holder.reason;
  }
  std::string text = (holder.is_closed ? "disposed, but held by " : "held by ") + describe_path(holder, language);
  if (holder.bound.limit)
    text += strf(", in a container at {} of {}", with_commas(holder.bound.size), with_commas(holder.bound.limit));
  return text;
}

}  // namespace tenure::record
