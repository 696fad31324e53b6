#include "report/code/sites.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tenure::report {
namespace {

using runtimes::Author;

bool is_tenures(Author author) { return author == Author::kTenure || author == Author::kTenureShim; }

// What its text takes in an output, where an unusual byte may be escaped as six.
uint64_t cost_of(const Frame& frame) {
  uint64_t bytes = 0;
  for (const std::string* text : {&frame.function, &frame.file, &frame.module, &frame.build_id, &frame.source}) {
    for (const char letter : *text) bytes += letter >= ' ' && letter <= '~' ? 1 : 6;
  }
  return bytes;
}

}  // namespace

const std::vector<Frame>& Sites::resolved(FrameId id) {
  const auto [entry, is_new] = resolved_.try_emplace(id);
  const Frame& frame = recording_.frames[static_cast<size_t>(id)];
  if (!is_new) return entry->second;
  if (is_tenures(engines::author_of_module(frame.module))) return entry->second;
  entry->second = symbolizer_.resolve(frame, authorship_.is_worth_naming(frame));
  for (Frame& each : entry->second) {
    const Claim claim = authorship_.claim_to(each);
    each.is_own = claim != Claim::kNone;
    if (claim == Claim::kNamed) named_by_user_.insert(id);
  }
  return entry->second;
}

// A library that was linked into the program has no lines, where the program's own code further out has.
bool Sites::is_linked_in(const Frame& frame, StackId stack) {
  if (frame.language != Language::kNative || frame.line) return false;
  const auto has_own_line = [](const Frame& other) { return other.line && is_users(other); };
  return std::ranges::any_of(recording_.stacks[static_cast<size_t>(stack)], [&](FrameId id) {
    return recording_.frames[static_cast<size_t>(id)].module == frame.module &&
           std::ranges::any_of(resolved(id), has_own_line);
  });
}

// The managed frames come first, since naming native ones means reading their modules.
std::vector<const Frame*> Sites::own_frames(StackId stack, size_t most) {
  std::vector<const Frame*> named;
  std::vector<const Frame*> others;
  for (const bool native : {false, true}) {
    for (const FrameId id : recording_.stacks[static_cast<size_t>(stack)]) {
      const Frame& recorded = recording_.frames[static_cast<size_t>(id)];
      if ((recorded.language == Language::kNative) != native) continue;
      if (native ? !authorship_.is_worth_naming(recorded) : !recorded.line) continue;
      for (const Frame& frame : resolved(id)) {
        const bool is_named = named_by_user_.contains(id);
        if (is_users(frame) && (is_named || !is_linked_in(frame, stack))) (is_named ? named : others).push_back(&frame);
      }
      if (!authorship_.has_patterns() && others.size() >= most) return others;
    }
    if (!authorship_.has_patterns() && !others.empty()) return others;
  }
  return named.empty() ? others : named;
}

std::optional<Frame> Sites::site_of(StackId stack) {
  const std::vector<const Frame*> own = own_frames(stack, 1);
  if (!own.empty()) return *own.front();
  // Code that was compiled without lines.
  for (const FrameId id : recording_.stacks[static_cast<size_t>(stack)]) {
    if (recording_.frames[static_cast<size_t>(id)].language == Language::kNative) continue;
    if (const std::vector<Frame>& frames = resolved(id); !frames.empty() && is_users(frames.front()))
      return frames.front();
  }
  return std::nullopt;
}

std::optional<Frame> Sites::caller_of(StackId stack) {
  const std::vector<const Frame*> own = own_frames(stack, 2);
  return own.size() < 2 ? std::nullopt : std::optional(*own[1]);
}

std::vector<Frame> Sites::frames_of(StackId stack) {
  std::vector<Frame> frames;
  for (const FrameId id : recording_.stacks[static_cast<size_t>(stack)]) {
    std::ranges::copy(resolved(id), std::back_inserter(frames));
  }
  return frames;
}

std::string Sites::variable_at(StackId place) {
  const std::vector<FrameId>& stack = recording_.stacks[static_cast<size_t>(place)];
  if (stack.empty()) return {};
  const Frame& frame = recording_.frames[static_cast<size_t>(stack.front())];
  std::string name = symbolizer_.variable_at(frame);
  return name.empty() ? strf("a variable of {}", file_name(frame.module)) : name;
}

std::vector<std::string> Sites::own_homes() const {
  std::set<std::string> homes;
  for (const Frame& frame : recording_.frames) {
    const bool has_packages = frame.language == Language::kJava || frame.language == Language::kCSharp;
    if (has_packages && authorship_.claim_to(frame) != Claim::kNone) homes.emplace(root_of(frame));
  }
  homes.erase("");
  return {homes.begin(), homes.end()};
}

Provenance Sites::copy_of(StackId stack) {
  constexpr uint64_t kMostWithStacks = 24 * kMiB;
  constexpr uint64_t kMostWithSites = 32 * kMiB;
  Provenance copy;
  if (stack == StackId::kUnknown) return copy;
  left_some_out_ |= copied_bytes_ >= kMostWithStacks;
  if (copied_bytes_ < kMostWithSites) copy.site = site_of(stack);
  if (copied_bytes_ < kMostWithStacks) copy.stack = frames_of(stack);
  if (copy.site) copied_bytes_ += cost_of(*copy.site);
  for (const Frame& frame : copy.stack) copied_bytes_ += sizeof frame + cost_of(frame);
  return copy;
}

std::string describe(const Frame& frame) {
  std::string place(file_name(frame.file));
  if (!place.empty() && frame.line) place += strf(":{}", frame.line);
  if (place.empty() && frame.address) place = strf("{}+{:#x}", file_name(frame.module), frame.address);
  if (frame.function.empty() || place.empty()) return frame.function + place;
  return strf("{} ({})", frame.function, place);
}

}  // namespace tenure::report
