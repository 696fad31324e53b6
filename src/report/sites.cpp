#include "report/sites.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "report/owners.hpp"

namespace tenure::report {
namespace {

using Names = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view text, Names prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

bool contains_any(std::string_view text, Names parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

bool in_tenure(const Frame& frame) { return starts_with_any(file_name(frame.module), {"libtenure.", "libtenure-"}); }

bool in_foreign_module(const Frame& frame) {
  return in_tenure(frame) || !engine_of_module(frame.module).empty() ||
         starts_with_any(file_name(frame.module), {"ld-linux",   "libc.so",       "libm.so",
                                                   "libgcc_s",   "libstdc++",     "libc++",
                                                   "libgomp",    "libomp",        "libffi",
                                                   "libjvm",     "libjava.so",    "libjli",
                                                   "libpython",  "python3",       "libcoreclr",
                                                   "libclr",     "libhostpolicy", "libhostfxr",
                                                   "libSystem.", "_ctypes",       "_multiarray_umath",
                                                   "libmkl",     "libopenblas",   "libjemalloc",
                                                   "libtcmalloc"});
}

// What its text takes in an output, where an unusual byte may be escaped as six.
uint64_t cost_of(const Frame& frame) {
  uint64_t bytes = 0;
  for (const std::string* text : {&frame.function, &frame.file, &frame.module, &frame.build_id}) {
    for (const char letter : *text) bytes += letter >= ' ' && letter <= '~' ? 1 : 6;
  }
  return bytes;
}

}  // namespace

bool is_users(const Frame& frame) {
  switch (frame.language) {
    case Language::kJava:
      return !starts_with_any(frame.function, {"ai.onnxruntime.", "ai.djl.", "java.", "javax.", "jdk.", "sun.",
                                               "com.sun.", "kotlin.", "scala.", "tenure."});
    case Language::kCSharp:
      return !starts_with_any(frame.function,
                              {"System.", "Microsoft.ML.", "LLama.", "TorchSharp.", "Tenure.", "StartupHook."});
    case Language::kPython:
      return !frame.file.starts_with("<frozen") &&
             !contains_any(frame.file, {"-packages/onnxruntime/", "-packages/torch/", "-packages/numpy/",
                                        "-packages/llama_cpp/", "-packages/tenure/", "/tenure/python/"}) &&
             (!contains_any(frame.file, {"/lib/python3"}) || contains_any(frame.file, {"-packages/"}));
    case Language::kNative:
      break;
  }
  return !(frame.module.empty() && frame.function.empty() && frame.file.empty()) && !in_foreign_module(frame) &&
         !starts_with_any(frame.function, {"Ort::", "std::", "__gnu_cxx::", "operator new"}) &&
         frame.function != "_start" && !contains_any(frame.file, {"/include/c++/", "/include/tenure/"}) &&
         !starts_with_any(file_name(frame.file), {"onnxruntime_cxx_", "experimental_onnxruntime_cxx_"});
}

const std::vector<Frame>& Sites::resolved(FrameId id) {
  const auto [entry, is_new] = resolved_.try_emplace(id);
  const Frame& frame = recording_.frames[static_cast<size_t>(id)];
  if (is_new && !in_tenure(frame)) entry->second = symbolizer_.resolve(frame, !in_foreign_module(frame));
  return entry->second;
}

std::optional<Frame> Sites::site_of(StackId stack) {
  const std::vector<FrameId>& ids = recording_.stacks[static_cast<size_t>(stack)];
  for (const FrameId id : ids) {
    const Frame& frame = recording_.frames[static_cast<size_t>(id)];
    if (frame.language != Language::kNative && frame.line && is_users(frame)) return frame;
  }
  for (const FrameId id : ids) {
    if (in_foreign_module(recording_.frames[static_cast<size_t>(id)])) continue;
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
