#include "report/series/owners.hpp"

#include <algorithm>
#include <ranges>

#include "engines/registry.hpp"

namespace tenure::report {
namespace {

auto frames_in(const record::ProcessRecording& recording, StackId stack) {
  return recording.stacks[static_cast<size_t>(stack)] |
         std::views::transform([&](FrameId id) -> const Frame& { return recording.frames[static_cast<size_t>(id)]; });
}

bool makes_direct_buffer(const Frame& frame) { return frame.function == "java.nio.DirectByteBuffer.<init>"; }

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

bool passes_through(const record::ProcessRecording& recording, StackId stack, const engines::Descriptor& engine) {
  return std::ranges::any_of(frames_in(recording, stack), [&](const Frame& frame) {
    const auto marks_it = [&](const engines::Mark& mark) {
      return mark.matches(mark.text == engines::Text::kPythonFile ? frame.file : frame.function);
    };
    return engines::engine_of_module(frame.module) == &engine || std::ranges::any_of(engine.bindings, marks_it);
  });
}

bool is_runtimes_own(const record::ProcessRecording& recording, StackId stack) {
  const auto is_managed = [](const Frame& frame) { return frame.language != Language::kNative; };
  if (std::ranges::any_of(frames_in(recording, stack), is_managed)) return false;
  for (const Frame& frame : frames_in(recording, stack)) {
    using enum runtimes::Author;
    const runtimes::Author author = engines::author_of_module(frame.module);
    if (author != kTenure && author != kTenureShim && author != kSystem && author != kCppRuntime)
      return author == kRuntime;
  }
  return false;
}

std::string_view library_in(const record::ProcessRecording& recording, StackId stack) {
  for (const Frame& frame : frames_in(recording, stack)) {
    using enum runtimes::Author;
    const runtimes::Author author = engines::author_of_module(frame.module);
    if (!frame.module.empty() && (author == kUser || author == kLibrary)) return frame.module;
  }
  return {};
}

bool is_drivers_own(const record::ProcessRecording& recording, StackId stack) {
  return engines::is_drivers_module(library_in(recording, stack));
}

bool is_from_loading(const record::ProcessRecording& recording, StackId stack) {
  return std::ranges::any_of(frames_in(recording, stack), [](const Frame& frame) {
    return frame.file.starts_with("<frozen importlib") || frame.function.ends_with(".<clinit>") ||
           frame.function.ends_with("..cctor") || frame.function.starts_with("jdk.internal.loader.");
  });
}

bool is_direct_buffer(const record::ProcessRecording& recording, StackId stack) {
  return std::ranges::any_of(frames_in(recording, stack), makes_direct_buffer);
}

bool is_bindings_buffer(const record::ProcessRecording& recording, StackId stack) {
  bool is_buffer = false;
  for (const Frame& frame : frames_in(recording, stack)) {
    is_buffer |= makes_direct_buffer(frame);
    if (is_buffer && !frame.function.starts_with("java.")) return engines::author_of(frame) != runtimes::Author::kUser;
  }
  return false;
}

}  // namespace tenure::report
