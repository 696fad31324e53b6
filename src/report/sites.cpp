#include "report/sites.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tenure::report {
namespace {

using runtimes::Author;

bool is_tenures(Author author) { return author == Author::kTenure || author == Author::kTenureShim; }

// What its text takes in an output, where an unusual byte may be escaped as six.
uint64_t cost_of(const Frame& frame) {
  uint64_t bytes = 0;
  for (const std::string* text : {&frame.function, &frame.file, &frame.module, &frame.build_id}) {
    for (const char letter : *text) bytes += letter >= ' ' && letter <= '~' ? 1 : 6;
  }
  return bytes;
}

}  // namespace

const std::vector<Frame>& Sites::resolved(FrameId id) {
  const auto [entry, is_new] = resolved_.try_emplace(id);
  const Frame& frame = recording_.frames[static_cast<size_t>(id)];
  if (!is_new) return entry->second;
  const Author author = engines::author_of_module(frame.module);
  if (!is_tenures(author)) entry->second = symbolizer_.resolve(frame, author == Author::kUser);
  return entry->second;
}

std::optional<Frame> Sites::site_of(StackId stack) {
  const std::vector<FrameId>& ids = recording_.stacks[static_cast<size_t>(stack)];
  for (const FrameId id : ids) {
    const Frame& frame = recording_.frames[static_cast<size_t>(id)];
    if (frame.language != Language::kNative && frame.line && is_users(frame)) return frame;
  }
  for (const FrameId id : ids) {
    if (engines::author_of_module(recording_.frames[static_cast<size_t>(id)].module) != Author::kUser) continue;
    for (const Frame& frame : resolved(id)) {
      if (is_users(frame)) return frame;
    }
  }
  return std::nullopt;
}

std::vector<Frame> Sites::frames_of(StackId stack) {
  std::vector<Frame> frames;
  for (const FrameId id : recording_.stacks[static_cast<size_t>(stack)]) {
    std::ranges::copy(resolved(id), std::back_inserter(frames));
  }
  return frames;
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
