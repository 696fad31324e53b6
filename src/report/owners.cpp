#include "report/owners.hpp"

#include <algorithm>
#include <ranges>

#include "engines/registry.hpp"

namespace tenure::report {
namespace {

auto frames_in(const record::ProcessRecording& recording, StackId stack) {
  return recording.stacks[static_cast<size_t>(stack)] |
         std::views::transform([&](FrameId id) -> const Frame& { return recording.frames[static_cast<size_t>(id)]; });
}

}  // namespace

record::Containment containment_of(const record::SeriesKey& key) {
  return key.containment.level == record::Level::kUnstated ? engines::containment_of(key.type) : key.containment;
}

std::string_view engine_in(const record::ProcessRecording& recording, StackId stack) {
  std::string_view outermost;
  for (const Frame& frame : frames_in(recording, stack)) {
    if (const engines::Descriptor* engine = engines::engine_of_module(frame.module)) outermost = engine->name;
  }
  return outermost;
}

bool is_runtimes_own(const record::ProcessRecording& recording, StackId stack) {
  for (const Frame& frame : frames_in(recording, stack)) {
    using enum runtimes::Author;
    const runtimes::Author author = engines::author_of_module(frame.module);
    if (author != kTenure && author != kTenureShim && author != kSystem && author != kCppRuntime)
      return author == kRuntime;
  }
  return false;
}

bool is_from_import(const record::ProcessRecording& recording, StackId stack) {
  return std::ranges::any_of(frames_in(recording, stack),
                             [](const Frame& frame) { return frame.file.starts_with("<frozen importlib"); });
}

}  // namespace tenure::report
